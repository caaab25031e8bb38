import { Button, Icon, Stack, Text } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';

import { useApp } from '../app/context';
import { usePending } from '../outbox/OutboxStrip';
import { KeyButton } from './KeyButton';
import type { Review } from './useReview';

/** The last verdict, with its undo. A confirmation invites its rationale, and a dismissal offers others like it. */
export function LastVerdict({ review }: { review: Review }) {
  const { last } = review;
  const unsaved = usePending().some(({ id }) => id === last?.id);
  const [opinion, ...others] = last?.opinions ?? [];
  // Beside a rationale that is being typed, a tick would say that it is saved.
  if (!last || review.place.explain) {
    return null;
  }
  const whole = !opinion?.members?.length && !others.length && opinion?.incident;
  const unexplained = opinion?.kind === 'confirmed' && !opinion.rationale && whole;
  const dismissed = opinion?.kind === 'dismissed' && !unsaved && !review.offering && whole;
  return (
    <Stack alignItems="center" justifyContent="flex-end" gap={0.5} flex="1 1 0" minWidth={22} role="status">
      <Text color={unsaved ? 'secondary' : 'success'}>
        {/* Without a key, an Icon whose name changes back quickly keeps its old picture. */}
        <Icon
          key={String(unsaved)}
          name={unsaved ? 'clock-nine' : 'check'}
          aria-label={unsaved ? 'Not saved yet' : 'Saved'}
        />
      </Text>
      <Text variant="bodySmall" color="secondary" truncate element="p">
        {last.label}
      </Text>
      {unexplained && (
        <Button size="sm" fill="text" onClick={() => review.explain(unexplained)}>
          Say why
        </Button>
      )}
      {dismissed && <LikeIt incident={dismissed} review={review} />}
      <KeyButton size="sm" variant="primary" fill="text" label="Undo" digit={0} onPress={review.undo} />
    </Stack>
  );
}

function LikeIt({ incident, review }: { incident: number; review: Review }) {
  const { api } = useApp();
  const { data = [] } = useQuery({ queryKey: ['like', incident], queryFn: () => api.like(incident) });
  return (
    data.length > 0 && (
      <Button size="sm" fill="text" onClick={() => review.offer(data)}>
        {`Show ${data.length} like it`}
      </Button>
    )
  );
}
