import { Button } from '@grafana/ui';
import { useEffect, useSyncExternalStore } from 'react';

import { useApp } from '../app/context';
import { count } from '../common/format';
import { Strip } from '../common/Strip';

export function usePending() {
  const { outbox } = useApp();
  return useSyncExternalStore(outbox.subscribe, outbox.pending);
}

/** Says when verdicts have not reached the backend. */
export function OutboxStrip() {
  const { outbox } = useApp();
  const pending = usePending();
  useEffect(() => void outbox.flush(), [outbox]);

  const batch = pending.find(({ refused }) => refused) ?? pending.find(({ problem }) => problem);
  if (!batch) {
    return null;
  }
  const problem = batch.problem?.replace(/\.$/, '');
  const waiting = count(pending.flatMap(({ opinions }) => opinions).length, 'verdict');
  return (
    <Strip
      tone={batch.refused ? 'error' : 'warning'}
      text={
        batch.refused
          ? `Not saved (${batch.label}): ${problem}.`
          : `${waiting} not saved yet: ${problem}. This browser keeps trying, also after a reload.`
      }
    >
      <Button size="sm" variant="secondary" onClick={() => outbox.retry(batch)}>
        Retry now
      </Button>
      <Button
        size="sm"
        variant="secondary"
        tooltip={batch.label}
        aria-label="Discard"
        onClick={() => outbox.discard(batch)}
      >
        Discard
      </Button>
    </Strip>
  );
}
