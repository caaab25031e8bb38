import { Badge, Button, Stack } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { useAction } from '../api/queries';
import type { Works } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { formatMoment } from '../common/format';
import { Body, Hint } from '../common/layout';
import { MonitorPicker } from '../common/SeriesPicker';
import { Failure, Notice, Waiting } from '../common/states';
import { Table } from '../common/Table';
import { WorksForm } from './WorksForm';

export function WorksView() {
  const { api, session, timeZone } = useApp();
  const [chosen, setChosen] = useState<string>();
  const [planning, setPlanning] = useState(false);
  const monitor = useMonitor(chosen);
  const query = useQuery({ queryKey: ['works', monitor.name], queryFn: () => api.works(monitor.name) });
  const cancel = useAction(api.cancel);

  const state = ({ start, end }: Works) =>
    session.now < start ? (
      <Badge color="blue" text="Planned" />
    ) : session.now < end ? (
      <Badge color="orange" text="In progress" />
    ) : (
      <Badge color="darkgrey" text="Ended" />
    );
  const action = ({ id }: Works) =>
    id === null ? (
      <Hint>From kpiloop.yaml</Hint>
    ) : (
      session.can_review && (
        <Button size="sm" variant="secondary" disabled={cancel.isPending} onClick={() => cancel.mutate(id)}>
          Cancel works
        </Button>
      )
    );

  return (
    <Body>
      <Stack>
        <MonitorPicker value={monitor.name} onChange={setChosen} />
        {session.can_review && (
          <Button variant="secondary" icon="plus" disabled={planning} onClick={() => setPlanning(true)}>
            Plan works
          </Button>
        )}
      </Stack>
      {planning && <WorksForm key={monitor.name} monitor={monitor} onClose={() => setPlanning(false)} />}
      <Failure title="The works were not cancelled" error={cancel.error} />
      {!query.data ? (
        <Waiting query={query} what="the planned works" />
      ) : query.data.length ? (
        <Table
          label="Planned works"
          rows={query.data}
          columns={[
            {
              header: 'Where',
              cell: ({ tags }) =>
                Object.entries(tags)
                  .map(([key, value]) => `${key}: ${value}`)
                  .join(', ') || 'Everywhere',
            },
            { header: 'State', cell: state },
            { header: 'Start', cell: ({ start }) => formatMoment(start, timeZone) },
            { header: 'End', cell: ({ end }) => formatMoment(end, timeZone) },
            { header: 'Note', kind: 'prose', cell: ({ note }) => note },
            { header: 'By', cell: ({ author }) => author },
            { header: '', kind: 'number', cell: action },
          ]}
        />
      ) : (
        !planning && (
          <Notice
            icon="calendar-alt"
            title="No planned works"
            advice="Plan works before maintenance starts. Alerts are muted in that time, and kpiloop does not learn from it."
          />
        )
      )}
    </Body>
  );
}
