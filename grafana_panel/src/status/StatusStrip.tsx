import { Button } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';

import { statusQuery } from '../api/queries';
import { useAddress } from '../app/address';
import { useApp } from '../app/context';
import { Strip } from '../common/Strip';

/** An empty list must not pass for a healthy network while a monitor is blind. */
export function StatusStrip() {
  const { api, monitors } = useApp();
  const [, go] = useAddress();
  const { data } = useQuery(statusQuery(api));
  const shown = data?.monitors.filter(({ name }) => monitors.some((monitor) => monitor.name === name)) ?? [];
  const faults = [
    ...shown.map(({ name, error }) => error && `${name} is failing.`),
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
