import { Button } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';

import { statusQuery } from '../api/queries';
import { useAddress } from '../app/address';
import { useApp } from '../app/context';
import { Strip } from '../common/Strip';
import { useBlindMonitors } from './states';

/** An empty list must not pass for a healthy network while a monitor is blind. */
export function StatusStrip() {
  const { api } = useApp();
  const [, go] = useAddress();
  const { data } = useQuery(statusQuery(api));
  const faults = [
    ...useBlindMonitors().map(
      ({ name, state, problem }) =>
        `${name} is ${state === 'partial' ? 'only partly' : 'not'} watched. ${problem}`,
    ),
    ...(data?.deliveries ?? []).map(({ name, error }) => error && `Cannot deliver ${name}.`),
  ].filter(Boolean);
  return (
    faults.length > 0 && (
      <Strip tone="warning" text={faults.join(' ')}>
        <Button size="sm" variant="secondary" onClick={() => go({ view: 'status' })}>
          Show status
        </Button>
      </Strip>
    )
  );
}
