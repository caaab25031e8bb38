import { Badge, Stack } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';

import { statusQuery } from '../api/queries';
import type { MonitorStatus } from '../api/types';
import { useApp } from '../app/context';
import { formatDuration, formatMoment, formatShare, formatCount } from '../common/format';
import { Body, Hint, Section } from '../common/layout';
import { Meter } from '../common/Meter';
import { Failure, Waiting } from '../common/states';
import { Table } from '../common/Table';
import { SECOND } from '../common/time';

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
  const { deliveries } = query.data;
  const monitors = query.data.monitors.filter(({ name }) => shown.some((monitor) => monitor.name === name));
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
            monitors.some(({ error }) => error) && {
              header: 'Error',
              kind: 'prose',
              cell: ({ error }) => error,
            },
          ]}
        />
      </Section>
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
                  <State error={error} last_cycle={last_success} progress={null} />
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

function State({ error, progress, last_cycle }: Pick<MonitorStatus, 'error' | 'progress' | 'last_cycle'>) {
  if (error) {
    return <Badge color="red" text="Failing" />;
  }
  if (progress !== null) {
    return (
      <Stack alignItems="center">
        <Meter share={progress} />
        Reading history, {formatShare(progress)}
      </Stack>
    );
  }
  return last_cycle === null ? (
    <Badge color="darkgrey" text="Not run yet" />
  ) : (
    <Badge color="green" text="OK" />
  );
}
