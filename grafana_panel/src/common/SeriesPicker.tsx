import { Combobox, Stack } from '@grafana/ui';
import { useCallback } from 'react';

import type { Monitor, Series } from '../api/types';
import { useApp, useMonitor } from '../app/context';

export function MonitorPicker({ value, onChange }: { value: string; onChange: (name: string) => void }) {
  const { monitors } = useApp();
  return (
    monitors.length > 1 && (
      <Combobox
        placeholder="Monitor"
        width={18}
        options={monitors.map(({ name }) => ({ value: name }))}
        value={value}
        onChange={({ value }) => onChange(value)}
      />
    )
  );
}

export function SeriesPicker({ series, onChange }: { series: Series; onChange: (series: Series) => void }) {
  const { api } = useApp();
  const monitor = useMonitor(series.monitor);
  const search = useCallback(
    async (text: string) => (await api.entities(monitor.name, text)).map(({ name }) => ({ value: name })),
    [api, monitor.name],
  );
  return (
    <Stack wrap="wrap">
      <MonitorPicker
        value={monitor.name}
        onChange={(name) => onChange({ monitor: name, entity: '', variable: '' })}
      />
      <Combobox
        key={monitor.name}
        placeholder="Entity"
        width={22}
        options={search}
        value={series.entity || null}
        onChange={({ value }) => onChange({ ...series, entity: value })}
      />
      <Combobox
        placeholder={monitor.kind === 'kpi' ? 'KPI' : 'Variable'}
        width={28}
        options={monitor.variables.map(({ name }) => ({ value: name }))}
        value={series.variable || null}
        onChange={({ value }) => onChange({ ...series, variable: value })}
      />
    </Stack>
  );
}

/** On telemetry the variable only chooses the chart: the anomaly is the entity's. */
export function addition({ monitor, entity, variable }: Series, { kind }: Monitor) {
  return { kind: 'added', monitor, entity, variable: kind === 'kpi' ? variable : null } as const;
}
