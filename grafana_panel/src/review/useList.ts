import { useQuery } from '@tanstack/react-query';

import { queueQuery } from '../api/queries';
import type { QueueFilter } from '../api/types';
import { type ListName, periodOf, useAddress } from '../app/address';
import { type AppState, useApp } from '../app/context';

export const PAGE = 50;

/** Dashboard variables narrow the list if they are named `kpi`, or like one of the entities' tags. */
export function dashboardScope({ monitors, session, chosen = () => [] }: AppState) {
  const keys = [...new Set(monitors.flatMap(({ tags }) => tags))];
  return {
    monitor: monitors.length === session.monitors.length ? [] : monitors.map(({ name }) => name),
    tag: keys.flatMap((key) => chosen(key).map((value) => `${key}:${value}`)),
    variable: chosen('kpi'),
  };
}

/** What the address and the dashboard ask for. Its name stays the same while "Last 6 hours" moves on. */
export function useFilter(view: ListName) {
  const app = useApp();
  const [address] = useAddress();
  const { search, sort, severity, kpi, monitor, last, from, to } = address;
  const scope = dashboardScope(app);
  // What is open now does not depend on the time that the dashboard shows.
  const range = view === 'open' ? undefined : app.range;
  const period = periodOf(address, app.session.now) ?? range;
  const lasting = {
    ...scope,
    ...(kpi && { variable: [kpi] }),
    ...(monitor && { monitor: [monitor] }),
    ...{ view, search, sort, severity },
  };
  return {
    filter: { ...lasting, start: period?.start, end: last ? undefined : period?.end } satisfies QueueFilter,
    name: JSON.stringify([lasting, last, from, to, range?.name]),
    byUser: Boolean(search || severity.length || kpi || monitor || periodOf(address, 0)),
    byDashboard: Boolean(range || scope.tag.length || scope.variable.length),
  };
}

/** One page of a list. It stays on screen while the same list loads for a later time. */
export function useList(wanted: QueueFilter, name: string, offset: number) {
  const filter = { ...wanted, offset, limit: PAGE };
  const page = `${name} ${offset}`;
  const query = useQuery({
    ...queueQuery(useApp().api, filter),
    meta: { page },
    placeholderData: (old, previous) => (previous?.meta?.page === page ? old : undefined),
  });
  return { filter, query };
}
