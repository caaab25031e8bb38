import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Box, Button, useStyles2 } from '@grafana/ui';
import { useCallback, useState } from 'react';

import { useApp } from '../app/context';
import { Waiting } from '../common/states';
import { Strip } from '../common/Strip';
import { AddPane, type Origin } from './AddPane';
import { BatchBar } from './BatchBar';
import { EmptyList } from './EmptyList';
import { FilterBar } from './FilterBar';
import { IncidentPane } from './IncidentPane';
import { LastVerdict } from './LastVerdict';
import { QueueList } from './QueueList';
import { useKeys } from './useKeys';
import type { Review } from './useReview';

/** In a narrower view, the list and the incident take turns. */
export const ROOM_FOR_LIST = 860;

export function ReviewView({ review }: { review: Review }) {
  const styles = useStyles2(getStyles);
  const { size } = useApp();
  const { items, index, place, query, selected, open } = review;
  const [adding, setAdding] = useState<Origin>();
  const [browsing, setBrowsing] = useState(false);
  const narrow = size.width < ROOM_FOR_LIST;

  const [seen, setSeen] = useState(place);
  if (seen !== place) {
    setSeen(place);
    setBrowsing(browsing || review.offering);
    // An incident that arrives in an empty list must not interrupt an addition.
    setAdding(seen.id === undefined ? adding : undefined);
  }
  const pick = useCallback(
    (id: number) => {
      open(id);
      setBrowsing(false);
    },
    [open],
  );
  function step(by: number) {
    const item = items[index + by];
    return item && !adding ? () => pick(item.id) : false;
  }
  useKeys({ 8: step(-1), 9: step(1) });

  function pane() {
    if (adding && !selected.length) {
      return <AddPane from={adding} review={review} onClose={() => setAdding(undefined)} />;
    }
    if (place.id !== undefined) {
      return <IncidentPane key={place.id} id={place.id} review={review} onAdd={setAdding} />;
    }
    return query.data ? (
      <EmptyList review={review} onAdd={() => setAdding({})} />
    ) : (
      <Waiting query={query} what="the list" />
    );
  }

  const toggle = narrow && (
    <Button
      variant="secondary"
      icon="list-ul"
      aria-label="Show the list"
      aria-pressed={browsing}
      disabled={!items.length}
      onClick={() => setBrowsing(!browsing)}
    >
      {index < 0 || review.offering ? `${items.length}` : `${review.offset + index + 1} of ${review.total}`}
    </Button>
  );
  const bar = review.offering ? (
    <Strip tone="info" text="These are like the one that you dismissed. Untick any that are not.">
      {toggle}
    </Strip>
  ) : (
    <FilterBar>{toggle}</FilterBar>
  );
  const list = <QueueList review={review} onOpen={pick} />;
  return (
    <div className={narrow ? styles.pane : styles.split}>
      <div className={narrow ? undefined : styles.list}>
        {bar}
        {narrow ? (
          <Box display="flex" paddingX={1}>
            <LastVerdict review={review} />
          </Box>
        ) : (
          list
        )}
      </div>
      <div className={styles.pane}>
        {narrow && browsing && (items.length || !query.data) ? list : pane()}
        {selected.length > 0 && <BatchBar review={review} />}
      </div>
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2) => ({
  split: css({ display: 'flex', flex: 1, minHeight: 0 }),
  list: css({
    display: 'flex',
    flexDirection: 'column',
    width: 'clamp(300px, 24%, 380px)',
    borderRight: `1px solid ${theme.colors.border.weak}`,
  }),
  pane: css({ display: 'flex', flexDirection: 'column', flex: 1, minWidth: 0, minHeight: 0 }),
});
