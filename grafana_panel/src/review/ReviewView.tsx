import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Button, useStyles2 } from '@grafana/ui';
import { useCallback, useState } from 'react';

import { useRoom } from '../app/context';
import { Waiting } from '../common/states';
import { Strip } from '../common/Strip';
import { AddPane, type Origin } from './AddPane';
import { BatchBar } from './BatchBar';
import { EmptyList } from './EmptyList';
import { FilterBar } from './FilterBar';
import { IncidentPane } from './IncidentPane';
import { QueueList } from './QueueList';
import { useKeys } from './useKeys';
import type { Review } from './useReview';

export function ReviewView({ review }: { review: Review }) {
  const styles = useStyles2(getStyles);
  const { narrow } = useRoom();
  const { items, index, place, query, selected, open, browsing, browse } = review;
  const [adding, setAdding] = useState<Origin>();

  const [seen, setSeen] = useState(place);
  if (seen !== place) {
    setSeen(place);
    // An incident that arrives in an empty list must not interrupt an addition.
    setAdding(seen.id === undefined ? adding : undefined);
  }
  const pick = useCallback(
    (id: number) => {
      open(id);
      browse(false);
    },
    [open, browse],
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

  const bar = review.offering ? (
    <Strip tone="info" text="These are like the one that you dismissed. Untick any that are not." />
  ) : (
    // The bar must stay while a search changes what it finds.
    <div onFocus={() => browse(narrow)}>
      <FilterBar />
    </div>
  );
  const list = <QueueList review={review} onOpen={pick} />;
  return (
    <div className={narrow ? styles.pane : styles.split}>
      <div className={narrow ? undefined : styles.list}>
        {(!narrow || (!adding && (browsing || place.id === undefined))) && bar}
        {!narrow && list}
      </div>
      <div className={styles.pane}>
        {narrow && browsing && (items.length || !query.data) ? list : pane()}
        {selected.length > 0 && <BatchBar review={review} />}
      </div>
    </div>
  );
}

/** In a narrow view, it turns between the incident and the list with its search. */
export function ListToggle({ review }: { review: Review }) {
  const { items, index, offset, total, offering, filtered, browsing, browse } = review;
  useKeys({ '/': !browsing && (() => browse(true)) });
  return (
    <Button
      size="sm"
      variant="secondary"
      icon={filtered.byUser ? 'filter' : 'list-ul'}
      aria-label="Show the list"
      aria-pressed={browsing}
      onClick={() => browse(!browsing)}
    >
      {index < 0 || offering ? `${items.length}` : `${offset + index + 1} of ${total}`}
    </Button>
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
