import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Button, useStyles2 } from '@grafana/ui';
import { useState } from 'react';

import type { Series } from '../api/types';
import { useApp } from '../app/context';
import { Waiting } from '../common/states';
import { AddPane } from './AddPane';
import { EmptyList } from './EmptyList';
import { IncidentPane } from './IncidentPane';
import { LastVerdict } from './LastVerdict';
import { ListBar } from './ListBar';
import { QueueList } from './QueueList';
import { useKeys } from './useKeys';
import type { Review } from './useReview';

/** In a narrower view, the list and the incident take turns. */
export const ROOM_FOR_LIST = 860;

export function ReviewView({ review }: { review: Review }) {
  const styles = useStyles2(getStyles);
  const { size } = useApp();
  const { items, place, query } = review;
  const [adding, setAdding] = useState<Partial<Series>>();
  const [browsing, setBrowsing] = useState(false);
  const narrow = size.width < ROOM_FOR_LIST;

  const [seen, setSeen] = useState(place);
  if (seen !== place) {
    setSeen(place);
    setBrowsing(false);
    // An incident that arrives in an empty list must not interrupt an addition.
    setAdding(seen.id === undefined ? adding : undefined);
  }

  const index = items.findIndex(({ id }) => id === place.id);
  function step(by: number) {
    const item = items[index + by];
    return item ? () => review.open(item.id) : false;
  }
  useKeys({ 8: !adding && step(-1), 9: !adding && step(1) });

  function pane() {
    if (adding) {
      return <AddPane from={adding} review={review} onClose={() => setAdding(undefined)} />;
    }
    if (place.id !== undefined) {
      return <IncidentPane key={place.id} id={place.id} review={review} onAdd={setAdding} />;
    }
    return query.data ? (
      <EmptyList review={review} onAdd={() => setAdding({})} />
    ) : (
      <Waiting query={query} what="the queue" />
    );
  }

  const toggle = (
    <Button
      size="sm"
      variant="secondary"
      icon="list-ul"
      aria-label="Show the list"
      aria-pressed={browsing}
      disabled={!items.length}
      onClick={() => setBrowsing(!browsing)}
    >
      {index < 0 ? `${review.total}` : `${review.offset + index + 1} of ${review.total}`}
    </Button>
  );
  return (
    <div className={narrow ? styles.pane : styles.split}>
      {narrow ? (
        <ListBar review={review}>
          <LastVerdict review={review} />
          {toggle}
        </ListBar>
      ) : (
        <div className={styles.list}>
          <ListBar review={review} />
          <QueueList review={review} />
        </div>
      )}
      <div className={styles.pane}>{narrow && browsing ? <QueueList review={review} /> : pane()}</div>
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2) => ({
  split: css({ display: 'flex', flex: 1, minHeight: 0 }),
  list: css({
    display: 'flex',
    flexDirection: 'column',
    width: 'clamp(272px, 24%, 380px)',
    borderRight: `1px solid ${theme.colors.border.weak}`,
  }),
  pane: css({ display: 'flex', flexDirection: 'column', flex: 1, minWidth: 0, minHeight: 0 }),
});
