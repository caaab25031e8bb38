import { locationService } from '@grafana/runtime';
import { useSyncExternalStore } from 'react';

import type { Host } from '../app/context';

const subscribe = (listener: () => void) => locationService.getHistory().listen(listener);

/** Grafana's URL. A prefix keeps a panel's keys apart from the dashboard's, and from other panels'. */
export function useGrafanaAddress(prefix = ''): Pick<Host, 'address' | 'navigate'> {
  const search = useSyncExternalStore(subscribe, () => locationService.getLocation().search);
  const ours = [...new URLSearchParams(search)].filter(([key]) => key.startsWith(prefix));
  return {
    address: new URLSearchParams(ours.map(([key, value]) => [key.slice(prefix.length), value])),
    navigate(changes) {
      const pairs = Object.entries(changes).map(([key, values]) => [
        prefix + key,
        values.length ? values : null,
      ]);
      locationService.partial(Object.fromEntries(pairs), true);
    },
  };
}
