import { Checkbox, Stack } from '@grafana/ui';

import type { Detail, Member } from '../api/types';
import { useApp } from '../app/context';
import { SeverityBars } from '../common/badges';
import { formatTime, formatValue } from '../common/format';
import { Hint } from '../common/layout';
import { Table } from '../common/Table';
import { subject } from '../common/words';

interface Props {
  detail: Detail;
  shown?: Member;
  ticked: number[];
  onPick: (id: number) => void;
  onTick: (ids: number[]) => void;
}

/** The LTE paper's table, with a row for each anomaly of the incident. */
export function MembersTable({ detail: { item, members }, shown, ticked, onPick, onTick }: Props) {
  const { session, timeZone } = useApp();
  const several = members.length > 1;
  const measured = members.some(({ expected, observed }) => expected !== null || observed !== null);
  const tick = (member: Member) => (
    <Checkbox
      aria-label={`Select ${member.entity} ${subject(member)}`}
      value={ticked.includes(member.id)}
      onChange={({ currentTarget: { checked } }) =>
        onTick(checked ? [...ticked, member.id] : ticked.filter((id) => id !== member.id))
      }
    />
  );
  return (
    <Stack direction="column" gap={0.5}>
      <Table
        label="Anomalies"
        rows={members}
        active={several ? shown : undefined}
        onPick={several ? ({ id }) => onPick(id) : undefined}
        columns={[
          several && session.can_review && { header: '', kind: 'control', cell: tick },
          several && {
            header: '',
            kind: 'control',
            cell: ({ severity }) => <SeverityBars severity={severity} />,
          },
          members.some(({ entity }) => entity !== item.entity) && {
            header: 'Entity',
            cell: ({ entity }) => entity,
          },
          { header: members.some(({ variable }) => variable) ? 'KPI' : 'Anomaly', cell: subject },
          members.some(({ impact_text }) => impact_text) && {
            header: 'Impact',
            cell: ({ impact_text }) => impact_text,
          },
          measured && {
            header: 'Expected mean',
            kind: 'number',
            cell: ({ expected, unit }) => formatValue(expected, unit),
          },
          measured && {
            header: 'Observed mean',
            kind: 'number',
            cell: ({ observed, unit }) => formatValue(observed, unit),
          },
          { header: 'Start', kind: 'number', cell: ({ start }) => formatTime(start, timeZone) },
          { header: 'End', kind: 'number', cell: ({ end }) => formatTime(end, timeZone) },
        ]}
      />
      {several && (
        <Hint>
          {item.members > members.length && `The strongest ${members.length} of ${item.members}. `}
          Click a row to see its chart{session.can_review && ', or tick rows to give a verdict on those only'}
          .
        </Hint>
      )}
    </Stack>
  );
}
