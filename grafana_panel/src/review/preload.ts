import { useEffect } from 'react';

import { cache, chartQuery, diagnosisQuery, incidentQuery } from '../api/queries';
import type { Detail, Item, Member, Monitor, Series } from '../api/types';
import { useApp } from '../app/context';
import { recentSpan } from '../charts/spans';

/** The series that explain a member: its own, or for telemetry those that contribute most. A dead feed has none. */
export function seriesOf({ entity, variable, cause, contributions }: Member, monitor: Monitor): Series[] {
  const leading = contributions.filter(({ share }, rank) => rank === 0 || (rank < 3 && share >= 0.01));
  const known = variable ? [variable] : leading.map(({ variable }) => variable);
  const variables = known.length ? known : monitor.variables.slice(0, 1).map(({ name }) => name);
  return cause === 'dead_feed'
    ? []
    : variables.map((variable) => ({ monitor: monitor.name, entity, variable }));
}

/** The member that was picked, or else the strongest. */
export function shownMember({ members }: Detail, picked?: number): Member | undefined {
  return members.find(({ id }) => id === picked) ?? members[0];
}

/** Fetches what these items show first, so that moving to one waits for nothing. */
export function usePreload(items: Item[]) {
  const { api, monitors } = useApp();
  const ids = items.map(({ id }) => id).join();
  useEffect(() => {
    async function preload(item: Item) {
      const monitor = monitors.find(({ name }) => name === item.monitor);
      const member = shownMember(await cache.fetchQuery(incidentQuery(api, item.id)));
      if (member && monitor) {
        const recent = recentSpan(member, monitor);
        seriesOf(member, monitor).forEach((series) => cache.prefetchQuery(chartQuery(api, series, recent)));
        void cache.prefetchQuery(diagnosisQuery(api, item.id, member.id, recent));
      }
    }
    // A failure shows when the item is opened.
    void Promise.allSettled(items.map(preload));
    // eslint-disable-next-line react-hooks/exhaustive-deps -- the ids stand for the items
  }, [ids]);
}
