import { useEffect } from 'react';

import { cache, chartQuery, incidentQuery } from '../api/queries';
import type { Item, Member, Monitor, Series } from '../api/types';
import { useApp } from '../app/context';
import { historySpan, recentSpan } from '../charts/spans';

/** The series that explain a member: its own, or for telemetry those that contribute most. A dead feed has none. */
export function seriesOf({ entity, variable, cause, contributions }: Member, monitor: Monitor): Series[] {
  const leading = contributions.filter(({ share }, rank) => rank === 0 || (rank < 3 && share >= 0.01));
  const known = variable ? [variable] : leading.map(({ variable }) => variable);
  const variables = known.length ? known : monitor.variables.slice(0, 1).map(({ name }) => name);
  return cause === 'dead_feed'
    ? []
    : variables.map((variable) => ({ monitor: monitor.name, entity, variable }));
}

/** Fetches all that these items will show, so that moving to one waits for nothing. */
export function usePreload(items: Item[]) {
  const { api, monitors } = useApp();
  const ids = items.map(({ id }) => id).join();
  useEffect(() => {
    async function preload(item: Item) {
      const monitor = monitors.find(({ name }) => name === item.monitor);
      const [member] = (await cache.fetchQuery(incidentQuery(api, item.id))).members;
      if (member && monitor) {
        const recent = recentSpan(member, monitor);
        seriesOf(member, monitor).forEach((series, rank) => {
          for (const span of rank ? [recent] : [recent, historySpan(recent, monitor)]) {
            void cache.prefetchQuery(chartQuery(api, series, span));
          }
        });
      }
    }
    // A failure shows when the item is opened.
    void Promise.allSettled(items.map(preload));
    // eslint-disable-next-line react-hooks/exhaustive-deps -- the ids stand for the items
  }, [ids]);
}
