import type { BadgeColor } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';

import { statusQuery } from '../api/queries';
import type { MonitorStatus } from '../api/types';
import { useApp } from '../app/context';

/** Only a monitor that scores fresh samples of all its variables is green. */
export const STATES: Record<MonitorStatus['state'], { text: string; color: BadgeColor }> = {
  ok: { text: 'OK', color: 'green' },
  starting: { text: 'Starting', color: 'blue' },
  training: { text: 'Training', color: 'blue' },
  idle: { text: 'Idle', color: 'darkgrey' },
  partial: { text: 'Partly watched', color: 'orange' },
  stale: { text: 'No fresh data', color: 'orange' },
  failing: { text: 'Failing', color: 'red' },
};

/** The monitors on screen that would miss a fault now. An idle one has no run to watch. */
export function useBlindMonitors(): MonitorStatus[] {
  const { api, monitors } = useApp();
  const { data } = useQuery(statusQuery(api));
  return (data?.monitors ?? []).filter(
    ({ name, state }) => state !== 'ok' && state !== 'idle' && monitors.some((one) => one.name === name),
  );
}
