import { css } from '@emotion/css';
import { Combobox } from '@grafana/ui';
import { useCallback } from 'react';

import type { Monitor, Series } from '../api/types';
import { useApp, useMonitor } from '../app/context';

interface MonitorProps {
  value: string;
  /** With 0, it fills its place. */
  width?: number;
  onChange: (name: string) => void;
}

export function MonitorPicker({ value, width = 18, onChange }: MonitorProps) {
  const { monitors } = useApp();
  return (
    monitors.length > 1 && (
      <Combobox
        placeholder="Monitor"
        width={width}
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
    <div className={row}>
      <MonitorPicker
        value={monitor.name}
        width={0}
        onChange={(name) => onChange({ monitor: name, entity: '', variable: '' })}
      />
      <Combobox
        key={monitor.name}
        placeholder="Entity"
        options={search}
        value={series.entity || null}
        onChange={({ value }) => onChange({ ...series, entity: value })}
      />
      <Combobox
        placeholder={monitor.kind === 'kpi' ? 'KPI' : 'Variable'}
        options={monitor.variables.map(({ name }) => ({ value: name }))}
        value={series.variable || null}
        onChange={({ value }) => onChange({ ...series, variable: value })}
      />
    </div>
  );
}

// The pickers shrink, and do not wrap: a small panel needs its height for the chart.
const row = css({
  display: 'flex',
  gap: 8,
  flex: '1 1 300px',
  maxWidth: 600,
  '& > *': { flex: 1, minWidth: 0, maxWidth: '100%' },
});

/** On telemetry the variable only chooses the chart: the anomaly is the entity's. */
export function addition({ monitor, entity, variable }: Series, { kind }: Monitor) {
  return { kind: 'added', monitor, entity, variable: kind === 'kpi' ? variable : null } as const;
}
