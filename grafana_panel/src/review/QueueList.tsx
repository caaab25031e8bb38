import { css } from '@emotion/css';
import { Button, Checkbox, IconButton, Stack, Text } from '@grafana/ui';
import { useCallback, useState } from 'react';

import { useApp } from '../app/context';
import { count, formatValue } from '../common/format';
import { Footer } from '../common/layout';
import { verdictLabel } from '../common/words';
import { QueueRow } from './QueueRow';
import { PAGE, type Review } from './useReview';

export function QueueList({ review }: { review: Review }) {
  const { session, timeZone } = useApp();
  const { items, place } = review;
  const [ticked, setTicked] = useState<number[]>([]);
  const toggle = useCallback(
    (id: number) =>
      setTicked((old) => (old.includes(id) ? old.filter((other) => other !== id) : [...old, id])),
    [],
  );
  // Only what can be seen is judged.
  const selected = items.map(({ id }) => id).filter((id) => ticked.includes(id));

  function judge(kind: 'confirmed' | 'dismissed') {
    const give = selected.includes(place.id ?? 0) ? review.giveAndMoveOn : review.give;
    give(
      `${verdictLabel({ kind })}: ${count(selected.length, 'incident')}`,
      items
        .filter(({ id }) => selected.includes(id))
        .map(({ id, member_ids }) => ({ kind, incident: id, shown: member_ids })),
    );
    setTicked([]);
  }

  return (
    <>
      <ul aria-label="Incidents" className={list}>
        {items.map((item) => (
          <QueueRow
            key={item.id}
            item={item}
            step={session.monitors.find(({ name }) => name === item.monitor)?.step ?? 0}
            timeZone={timeZone}
            active={item.id === place.id}
            ticked={ticked.includes(item.id)}
            onOpen={review.open}
            onTick={session.can_review ? toggle : undefined}
          />
        ))}
      </ul>
      <Footer>
        <Stack alignItems="center" minHeight={3}>
          {session.can_review && items.length > 0 && (
            <Checkbox
              aria-label="Select all"
              value={selected.length === items.length}
              indeterminate={selected.length > 0 && selected.length < items.length}
              onChange={() => setTicked(selected.length ? [] : items.map(({ id }) => id))}
            />
          )}
          {selected.length > 0 ? (
            <>
              <Button size="sm" onClick={() => judge('confirmed')}>{`Confirm ${selected.length}`}</Button>
              <Button
                size="sm"
                variant="secondary"
                onClick={() => judge('dismissed')}
              >{`Dismiss ${selected.length}`}</Button>
            </>
          ) : (
            <Position review={review} />
          )}
        </Stack>
      </Footer>
    </>
  );
}

function Position({ review: { view, items, offset, total, query, show } }: { review: Review }) {
  if (!query.data) {
    return null;
  }
  const paged = total > PAGE || offset > 0;
  const shown = paged
    ? `${offset + 1}–${offset + items.length} of ${formatValue(total)}${query.data.more ? '+' : ''}`
    : count(total, 'incident');
  return (
    <Stack grow={1} minWidth={0} gap={0} alignItems="center" justifyContent="space-between">
      <Text element="p" variant="bodySmall" color="secondary" truncate>
        {view === 'queue' ? `${shown} · ${count(query.data.questions_left, 'question')} left today` : shown}
      </Text>
      {paged && (
        <Stack gap={0}>
          <IconButton
            name="angle-left"
            tooltip="Previous page"
            disabled={!offset}
            onClick={() => show({ offset: offset - PAGE })}
          />
          <IconButton
            name="angle-right"
            tooltip="Next page"
            disabled={offset + PAGE >= total}
            onClick={() => show({ offset: offset + PAGE })}
          />
        </Stack>
      )}
    </Stack>
  );
}

const list = css({
  position: 'relative',
  flex: 1,
  minHeight: 0,
  overflowY: 'auto',
  scrollbarWidth: 'thin',
  listStyle: 'none',
});
