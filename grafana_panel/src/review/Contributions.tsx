import { Stack } from '@grafana/ui';

import type { Contribution } from '../api/types';
import { formatShare, formatValue } from '../common/format';
import { Section } from '../common/layout';
import { Meter } from '../common/Meter';
import { Table } from '../common/Table';

interface Props {
  contributions: Contribution[];
  shown: string;
  onPick: (variable: string) => void;
}

export function Contributions({ contributions, shown, onPick }: Props) {
  return (
    <Section title="Contributions">
      <Table
        label="Contributions"
        rows={contributions.slice(0, 5)}
        active={contributions.find(({ variable }) => variable === shown)}
        onPick={({ variable }) => onPick(variable)}
        columns={[
          { header: 'Variable', cell: ({ variable }) => variable },
          {
            header: 'Share',
            cell: ({ share }) => (
              <Stack alignItems="center">
                <Meter share={share} />
                {formatShare(share)}
              </Stack>
            ),
          },
          { header: 'Expected', kind: 'number', cell: ({ expected, unit }) => formatValue(expected, unit) },
          { header: 'Observed', kind: 'number', cell: ({ observed, unit }) => formatValue(observed, unit) },
        ]}
      />
    </Section>
  );
}
