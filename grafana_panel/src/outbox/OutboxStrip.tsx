import { Button } from '@grafana/ui';
import { useEffect, useState, useSyncExternalStore } from 'react';

import { useApp } from '../app/context';
import { count } from '../common/format';
import { Strip } from '../common/Strip';
import { waitingElsewhere } from './deliver';

export function usePending() {
  const { outbox } = useApp();
  return useSyncExternalStore(outbox.subscribe, outbox.pending);
}

interface Props {
  connected: boolean;
  onOpen: (incident: number) => void;
}

/** Says when verdicts have not reached the backend. */
export function OutboxStrip({ connected, onOpen }: Props) {
  const { outbox } = useApp();
  const pending = usePending();
  useEffect(() => {
    if (connected) {
      void outbox.resume();
    }
  }, [outbox, connected]);

  const batch = pending.find(({ refused }) => refused) ?? pending.find(({ problem }) => problem);
  if (!batch) {
    return <OtherStores />;
  }
  const { label, refused, undo, opinions } = batch;
  const problem = batch.problem?.replace(/\.$/, '');
  const { incident, rationale } = opinions[0] ?? {};
  const waiting = count(pending.flatMap(({ opinions }) => opinions).length, 'verdict');
  const button = (text: string, action: () => void) => (
    <Button size="sm" variant="secondary" title={label} onClick={action}>
      {text}
    </Button>
  );
  return (
    <Strip
      tone={refused ? 'error' : 'warning'}
      text={
        refused || undo
          ? `${undo ? 'Not undone yet' : 'Not saved'} (${label}${rationale ? `, “${rationale}”` : ''}): ${problem}.`
          : `${waiting} not saved yet: ${problem}. This browser keeps trying, also after a reload.`
      }
    >
      {refused && incident && button('Show', () => onOpen(incident))}
      {refused === 409
        ? button('Save mine anyway', () => outbox.overrule(batch))
        : button('Retry now', () => outbox.retry(batch))}
      {undo
        ? refused && button('Stop trying', () => outbox.drop(batch))
        : button('Discard', () => outbox.undo(batch))}
    </Strip>
  );
}

function OtherStores() {
  const { session } = useApp();
  const [keys, setKeys] = useState(() => waitingElsewhere(session));
  function discard() {
    keys.forEach((key) => localStorage.removeItem(key));
    setKeys([]);
  }
  return (
    keys.length > 0 && (
      <Strip
        tone="info"
        text="This browser has unsent verdicts for other data. Open that data again to send them."
      >
        <Button size="sm" variant="secondary" onClick={discard}>
          Discard
        </Button>
      </Strip>
    )
  );
}
