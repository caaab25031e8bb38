import { Button, Stack } from '@grafana/ui';

import { useApp } from '../app/context';
import { Notice } from '../common/states';
import { KeyButton } from './KeyButton';
import type { Review } from './useReview';

const WORDS = {
  queue: ['Nothing to review', 'New alerts and questions appear here automatically.'],
  held_back: ['Nothing was held back', 'Anomalies that raised no alert are listed here.'],
  reviewed: ['No verdicts yet', 'Confirm or dismiss an incident in the queue, and it is listed here.'],
} as const;

export function EmptyList({ review, onAdd }: { review: Review; onAdd: () => void }) {
  const { session, monitors } = useApp();
  if (monitors.every(({ newest }) => newest === null)) {
    return (
      <Notice
        icon="hourglass"
        title="Nothing has been scored yet"
        advice="The Status tab shows the progress of the first cycle, and any error."
      />
    );
  }
  const [title, usual] = WORDS[review.view];
  const advice = review.filtered
    ? "Widen the dashboard's time range or variables to see more."
    : session.can_advance && review.view === 'queue'
      ? 'Advance a day to see what your verdicts taught.'
      : usual;
  return (
    <Notice icon={review.view === 'queue' ? 'check-circle' : 'search'} title={title} advice={advice}>
      <Stack>
        {review.view === 'queue' && (
          <Button variant="secondary" onClick={() => review.show({ view: 'held_back' })}>
            See what was held back
          </Button>
        )}
        {session.can_review && <KeyButton label="Add a missed anomaly" digit={4} onPress={onAdd} />}
      </Stack>
    </Notice>
  );
}
