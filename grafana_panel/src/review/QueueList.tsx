import { css } from '@emotion/css';
import { Checkbox, IconButton, Stack, Text } from '@grafana/ui';
import { useCallback } from 'react';

import { useApp } from '../app/context';
import { count, formatCount } from '../common/format';
import { Footer } from '../common/layout';
import { QueueRow } from './QueueRow';
import { useKeys } from './useKeys';
import { PAGE } from './useList';
import type { Review } from './useReview';

export function QueueList({ review, onOpen }: { review: Review; onOpen: (id: number) => void }) {
  const { session, timeZone } = useApp();
  const { items, place, selected, select } = review;
  const toggle = useCallback(
    (id: number) => select((old) => (old.includes(id) ? old.filter((other) => other !== id) : [...old, id])),
    [select],
  );
  useKeys({ 7: session.can_review && (() => toggle(place.id ?? 0)) });

  return (
    <>
      <ul aria-label="Incidents" className={list}>
        {items.map((item) => (
          <QueueRow
            key={item.id}
            item={item}
            step={session.monitors.find(({ name }) => name === item.monitor)?.step ?? 0}
            timeZone={timeZone}
            handover={review.view === 'open'}
            active={item.id === place.id}
            ticked={selected.length ? selected.includes(item) : undefined}
            onOpen={onOpen}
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
              onChange={() => select(selected.length ? [] : items.map(({ id }) => id))}
            />
          )}
          <Position review={review} />
        </Stack>
      </Footer>
    </>
  );
}

function Position({ review: { view, items, offering, offset, total, query, turnTo } }: { review: Review }) {
  if (!query.data || offering) {
    return null;
  }
  const paged = total > PAGE || offset > 0;
  const shown = paged
    ? `${offset + 1}–${offset + items.length} of ${formatCount(total)}${query.data.more ? '+' : ''}`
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
            onClick={() => turnTo(offset - PAGE)}
          />
          <IconButton
            name="angle-right"
            tooltip="Next page"
            disabled={offset + PAGE >= total}
            onClick={() => turnTo(offset + PAGE)}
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
