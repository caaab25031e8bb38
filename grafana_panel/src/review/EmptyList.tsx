import { Button, Stack } from '@grafana/ui';

import { type Address, type ListName, LISTS, NO_FILTER, useAddress } from '../app/address';
import { useApp } from '../app/context';
import { Notice } from '../common/states';
import { useBlindMonitors } from '../status/states';
import { KeyButton } from './KeyButton';
import type { Review } from './useReview';

const WORDS: Record<ListName, [title: string, advice: string]> = {
  open: ['Nothing is open', 'Incidents that have not ended appear here automatically.'],
  queue: ['Nothing to review', 'New alerts and questions appear here automatically.'],
  held_back: ['Nothing was held back', 'Anomalies that raised no alert are listed here.'],
  reviewed: ['No verdicts yet', 'Confirm or dismiss an incident in the queue, and it is listed here.'],
  all: ['No incidents', 'Every incident is listed here, with or without an alert or a verdict.'],
};

export function EmptyList({ review: { view, filtered }, onAdd }: { review: Review; onAdd: () => void }) {
  const { session, monitors } = useApp();
  const [, go] = useAddress();
  const blind = useBlindMonitors().length > 0;
  const button = (label: string, changes: Partial<Address>) => (
    <Button variant="secondary" onClick={() => go(changes)}>
      {label}
    </Button>
  );
  if (monitors.every(({ newest }) => newest === null)) {
    return (
      <Notice
        icon="hourglass"
        title="Nothing has been scored yet"
        advice="Status shows the progress, and any error."
      >
        {button('Show status', { view: 'status' })}
      </Notice>
    );
  }
  if (filtered.byUser) {
    return (
      <Notice
        icon="search"
        title="No incident matches"
        advice={`Nothing in ${LISTS[view]} matches the search and filters.`}
      >
        <Stack>
          {view !== 'all' && button('Search all incidents', { view: 'all' })}
          {button('Show everything', NO_FILTER)}
        </Stack>
      </Notice>
    );
  }
  const [title, usual] = WORDS[view];
  const advice = blind
    ? 'That does not mean that all is well: not everything is watched now.'
    : filtered.byDashboard
      ? "Widen the dashboard's time range or variables to see more."
      : session.can_advance && view === 'queue'
        ? 'Advance a day to see what your verdicts changed.'
        : usual;
  return (
    <Notice
      icon={blind ? 'eye-slash' : view === 'queue' ? 'check-circle' : 'search'}
      title={title}
      advice={advice}
    >
      <Stack wrap="wrap" justifyContent="center">
        {view === 'open' && button('Go to the queue', { view: 'queue' })}
        {view === 'queue' && button('See what was held back', { view: 'held_back' })}
        {session.can_review && <KeyButton label="Add a missed anomaly" digit={4} onPress={onAdd} />}
      </Stack>
    </Notice>
  );
}
