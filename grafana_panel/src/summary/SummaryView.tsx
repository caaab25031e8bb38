import { Badge, Stack } from '@grafana/ui';
import { keepPreviousData, useQuery } from '@tanstack/react-query';

import type { Span, Summary } from '../api/types';
import { NO_FILTER, periodOf, useAddress } from '../app/address';
import { useApp, useMonitor } from '../app/context';
import { formatCount, formatDuration, formatMoment, formatValue } from '../common/format';
import { Body, Hint, Section } from '../common/layout';
import { Meter } from '../common/Meter';
import { PeriodPicker } from '../common/PeriodPicker';
import { MonitorPicker } from '../common/SeriesPicker';
import { Waiting } from '../common/states';
import { Table } from '../common/Table';
import { DAY } from '../common/time';

export function SummaryView() {
  const { api, session, range } = useApp();
  const [address, go] = useAddress();
  const { name, kind } = useMonitor(address.monitor);
  const { start, end } = periodOf(address, session.now) ??
    range ?? { start: session.now - 7 * DAY, end: session.now };
  const query = useQuery({
    queryKey: ['summary', name, start, end],
    queryFn: () => api.summary(name, { start, end }),
    placeholderData: keepPreviousData,
  });
  return (
    <Body>
      <Stack wrap="wrap">
        <MonitorPicker value={name} onChange={(monitor) => go({ monitor })} />
        <PeriodPicker width={28} placeholder={range ? "The dashboard's time range" : 'Last 7 d'} />
      </Stack>
      {query.data ? (
        <>
          <Worst
            title={kind === 'kpi' ? 'Worst cells' : 'Worst entities'}
            worst={query.data.worst}
            span={{ start, end }}
          />
          <Weeks weeks={query.data.weeks} />
        </>
      ) : (
        <Waiting query={query} what="the summary" />
      )}
    </Body>
  );
}

function Worst({ title, worst, span }: { title: string; worst: Summary['worst']; span: Span }) {
  const [{ monitor }, go] = useAddress();
  const most = worst[0]?.impact || 1;
  return (
    <Section title={title} aside={worst.length > 0 && <Hint>Click a row for its incidents</Hint>}>
      {worst.length ? (
        <Table
          label={title}
          rows={worst}
          onPick={({ entity }) =>
            go({
              ...NO_FILTER,
              monitor,
              view: 'all',
              search: entity.includes('"') ? entity : `"${entity}"`, // or c1 would find c10 too
              sort: 'impact',
              from: span.start,
              to: span.end,
            })
          }
          columns={[
            {
              header: 'Name',
              cell: ({ entity, chronic, recurring }) => (
                <Stack alignItems="center">
                  {entity}
                  {chronic && <Badge color="red" text="Chronic" />}
                  {recurring && <Badge color="orange" text="Recurring" />}
                </Stack>
              ),
            },
            {
              header: 'Impact',
              cell: ({ impact }) => (
                <Stack alignItems="center">
                  <Meter share={impact / most} />
                  {formatValue(Number(impact.toPrecision(2)))}
                </Stack>
              ),
            },
            { header: 'Mostly', cell: ({ variable }) => variable || '–' },
            { header: 'Incidents', kind: 'number', cell: ({ incidents }) => formatCount(incidents) },
            worst.some(({ entity, group }) => entity !== group) && {
              header: 'Site',
              cell: ({ group }) => group,
            },
          ]}
        />
      ) : (
        <Hint>No alerts in this time.</Hint>
      )}
      {worst.length > 0 && <Hint>Impact counts hours of a typical cell’s whole service.</Hint>}
    </Section>
  );
}

function Weeks({ weeks }: Pick<Summary, 'weeks'>) {
  const { timeZone } = useApp();
  return (
    <Section title="Week by week">
      <Table
        label="Week by week"
        rows={weeks}
        columns={[
          { header: 'Seven days to', cell: ({ end }) => formatMoment(end, timeZone) },
          { header: 'Incidents', kind: 'number', cell: ({ incidents }) => formatCount(incidents) },
          {
            header: 'Time open',
            kind: 'number',
            cell: ({ time_open }) => (time_open ? formatDuration(time_open) : '–'),
          },
          { header: 'Confirmed', kind: 'number', cell: ({ confirmed }) => formatCount(confirmed) },
          { header: 'False alarms', kind: 'number', cell: ({ false_alarms }) => formatCount(false_alarms) },
          {
            header: 'What learning changed',
            kind: 'prose',
            cell: ({ learning }) => learning.join('\n') || '–',
          },
        ]}
      />
    </Section>
  );
}
