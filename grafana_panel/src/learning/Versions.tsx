import { Badge, type BadgeColor, Button, ConfirmModal } from '@grafana/ui';
import { useState } from 'react';

import { useAction } from '../api/queries';
import type { Version } from '../api/types';
import { useApp } from '../app/context';
import { formatMoment, formatValue } from '../common/format';
import { Section } from '../common/layout';
import { Failure } from '../common/states';
import { Table } from '../common/Table';

const OUTCOMES: Record<Version['outcome'], { text: string; color: BadgeColor }> = {
  initial: { text: 'Initial', color: 'darkgrey' },
  adopted: { text: 'Adopted', color: 'green' },
  unproven: { text: 'Unproven', color: 'orange' },
  rejected: { text: 'Rejected', color: 'red' },
  unchanged: { text: 'No change', color: 'darkgrey' },
  restored: { text: 'Restored', color: 'purple' },
};

export function Versions({ monitor, versions }: { monitor: string; versions: Version[] }) {
  const { api, session, timeZone } = useApp();
  const [asked, setAsked] = useState<number>();
  const rollback = useAction((version: number) => api.rollback(monitor, version));

  const action = ({ number, current }: Version) =>
    current ? (
      <Badge color="blue" text="In use" />
    ) : (
      session.can_administer && (
        <Button
          size="sm"
          variant="secondary"
          aria-label={`Restore version ${number}`}
          onClick={() => setAsked(number)}
        >
          Restore
        </Button>
      )
    );
  return (
    <Section title="Model versions">
      <Failure title="The version was not restored" error={rollback.error} />
      <Table
        label="Model versions"
        rows={versions}
        columns={[
          { header: 'Version', cell: ({ number }) => number },
          {
            header: 'Made',
            cell: ({ at, author }) => formatMoment(at, timeZone) + (author && ` by ${author}`),
          },
          { header: 'Outcome', cell: ({ outcome }) => <Badge {...OUTCOMES[outcome]} /> },
          { header: 'Why', kind: 'prose', cell: ({ why }) => why },
          { header: 'Verdicts', kind: 'number', cell: ({ verdicts }) => verdicts },
          {
            header: 'Thresholds',
            kind: 'number',
            cell: ({ low, medium, high }) => [low, medium, high].map((one) => formatValue(one)).join(' / '),
          },
          { header: '', kind: 'number', cell: action },
        ]}
      />
      {asked !== undefined && (
        <ConfirmModal
          isOpen
          title={`Restore version ${asked}?`}
          body={`${monitor} will use this version from its next cycle. No verdict or version is deleted.`}
          confirmText="Restore"
          confirmButtonVariant="primary"
          onConfirm={() => {
            rollback.mutate(asked);
            setAsked(undefined);
          }}
          onDismiss={() => setAsked(undefined)}
        />
      )}
    </Section>
  );
}
