import { Badge, Button, Stack } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { useAction, worksQuery } from '../api/queries';
import type { Works } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { formatMoment } from '../common/format';
import { Body, Hint } from '../common/layout';
import { MonitorPicker } from '../common/SeriesPicker';
import { Failure, Notice, Waiting } from '../common/states';
import { Table } from '../common/Table';
import { scopeOf } from './scope';
import { WorksForm } from './WorksForm';

export function WorksView() {
  const { api, session, monitors, timeZone } = useApp();
  const [chosen, setChosen] = useState<string>();
  const [planning, setPlanning] = useState(false);
  const monitor = useMonitor(chosen);
  const query = useQuery(worksQuery(api));
  const rows = query.data?.filter((works) => monitors.some(({ name }) => name === works.monitor));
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
            Plan works or mute
          </Button>
        )}
      </Stack>
      {planning && <WorksForm key={monitor.name} monitor={monitor} onClose={() => setPlanning(false)} />}
      <Failure title="The works were not cancelled" error={cancel.error} />
      {!rows ? (
        <Waiting query={query} what="the planned works" />
      ) : rows.length ? (
        <Table
          label="Planned works"
          tall
          rows={rows}
          columns={[
            monitors.length > 1 && { header: 'Monitor', cell: ({ monitor }) => monitor },
            { header: 'No alerts for', cell: scopeOf },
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
            title="Nothing is muted"
            advice="Plan works before maintenance starts. Alerts are muted in that time, and kpiloop does not learn from it."
          />
        )
      )}
    </Body>
  );
}
