import { Badge, Stack, Text } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';

import { statusQuery } from '../api/queries';
import type { MonitorStatus } from '../api/types';
import { useApp } from '../app/context';
import { count, formatDuration, formatMoment, formatShare, formatCount, formatValue } from '../common/format';
import { Body, Hint, Section } from '../common/layout';
import { Failure, Waiting } from '../common/states';
import { Table } from '../common/Table';
import { SECOND } from '../common/time';
import { STATES } from './states';

export function StatusView() {
  const { api, monitors: shown, timeZone } = useApp();
  const query = useQuery({
    ...statusQuery(api),
    refetchInterval: 5 * SECOND,
    staleTime: 0,
  });
  if (!query.data) {
    return <Waiting query={query} what="the status" />;
  }
  const { deliveries, warnings } = query.data;
  const monitors = query.data.monitors.filter(({ name }) => shown.some((monitor) => monitor.name === name));
  // All monitors share one cluster.
  const workers = [...new Map(monitors.flatMap((one) => one.workers).map((one) => [one.name, one])).values()];
  return (
    <Body>
      <Failure title="This status is out of date" error={query.error} />
      <Section title="Monitors">
        <Table
          label="Monitors"
          rows={monitors}
          columns={[
            { header: 'Monitor', cell: ({ name }) => name },
            { header: 'State', cell: (monitor) => <State {...monitor} /> },
            { header: 'Last cycle', cell: ({ last_cycle }) => formatMoment(last_cycle, timeZone) },
            { header: 'Scored up to', cell: ({ newest }) => formatMoment(newest, timeZone) },
            {
              header: 'Cycle time',
              kind: 'number',
              cell: ({ seconds }) => (seconds === null ? '–' : formatDuration(Math.round(seconds * SECOND))),
            },
            { header: 'Series', kind: 'number', cell: ({ series }) => formatCount(series) },
            {
              header: 'Not scored',
              kind: 'number',
              cell: ({ unscored_count }) => formatCount(unscored_count),
            },
          ]}
        />
        {[...monitors.flatMap((one) => remarks(one).map((text) => `${one.name}: ${text}`)), ...warnings].map(
          (text) => (
            <Text key={text} element="p">
              {text}
            </Text>
          ),
        )}
      </Section>
      {workers.length > 0 && (
        <Section title="Workers">
          <Table
            label="Workers"
            rows={workers}
            columns={[
              { header: 'Worker', cell: ({ name }) => name },
              { header: 'Threads', kind: 'number', cell: ({ threads }) => formatCount(threads) },
              { header: 'Memory', kind: 'number', cell: ({ memory }) => formatValue(memory, 'B') },
              { header: 'Limit', kind: 'number', cell: ({ memory_limit }) => formatValue(memory_limit, 'B') },
            ]}
          />
        </Section>
      )}
      {deliveries.length > 0 && (
        <Section title="Deliveries">
          <Table
            label="Deliveries"
            rows={deliveries}
            columns={[
              { header: 'Delivery', cell: ({ name }) => name },
              {
                header: 'State',
                cell: ({ error, last_success }) => (
                  <Badge {...STATES[error ? 'failing' : last_success === null ? 'starting' : 'ok']} />
                ),
              },
              { header: 'Last success', cell: ({ last_success }) => formatMoment(last_success, timeZone) },
              { header: 'Waiting', kind: 'number', cell: ({ backlog }) => formatCount(backlog) },
              deliveries.some(({ error }) => error) && {
                header: 'Error',
                kind: 'prose',
                cell: ({ error }) => error,
              },
            ]}
          />
        </Section>
      )}
      {monitors
        .filter(({ unscored }) => unscored.length)
        .map(({ name, unscored, unscored_count }) => (
          <Section
            key={name}
            title={`Not scored in ${name}`}
            aside={
              unscored_count > unscored.length && (
                <Hint>{`The first ${unscored.length} of ${formatCount(unscored_count)}`}</Hint>
              )
            }
          >
            <Table
              label={`Not scored in ${name}`}
              rows={unscored}
              columns={[
                { header: 'Entity', cell: ({ entity }) => entity },
                { header: 'Variable', cell: ({ variable }) => variable || 'All' },
                { header: 'Why', kind: 'prose', cell: ({ why }) => why },
              ]}
            />
          </Section>
        ))}
    </Body>
  );
}

function State({ state, progress }: MonitorStatus) {
  return (
    <Stack alignItems="center">
      <Badge {...STATES[state]} />
      {state === 'starting' && progress !== null && formatShare(progress)}
    </Stack>
  );
}

function remarks({ problem, late_samples, too_late_samples }: MonitorStatus): string[] {
  return [
    problem,
    late_samples ? `${count(late_samples, 'sample')} came late, and raised no alerts when scored.` : '',
    too_late_samples ? `${count(too_late_samples, 'sample')} came too late to be scored.` : '',
  ].filter(Boolean);
}
