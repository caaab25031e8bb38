import { Badge, Stack, Text } from '@grafana/ui';

import type { Detail } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { VerdictBadge } from '../common/badges';
import { count, formatSpan } from '../common/format';
import { Hint } from '../common/layout';
import { SEVERITIES, title } from '../common/words';

export function IncidentHeader({
  detail: { item, why, verdicts },
  asked,
}: {
  detail: Detail;
  asked?: string;
}) {
  const { timeZone, monitors } = useApp();
  const { step } = useMonitor(item.monitor);
  const standing = verdicts.find(({ undone }) => !undone);
  const facts = [
    formatSpan(item, step, timeZone),
    item.members > 1 && count(item.members, 'anomaly', 'anomalies'),
    monitors.length > 1 && item.monitor,
  ];
  return (
    <Stack direction="column" gap={0.5}>
      <Stack alignItems="center" wrap="wrap" rowGap={0}>
        <Text element="h2" variant="h5" weight="medium">
          {title(item)}
        </Text>
        {item.firing ? (
          <Badge color="red" icon="bell" text="Firing" />
        ) : (
          !item.alerted &&
          item.status !== 'added' && <Badge color="darkgrey" icon="bell-slash" text="Held back" />
        )}
        {item.status !== 'unreviewed' && <VerdictBadge kind={item.status} reason={standing?.reason} />}
        {item.disputed && <Badge color="orange" icon="users-alt" text="Disputed" />}
        <Hint>{[`${SEVERITIES[item.severity].label} severity`, ...facts].filter(Boolean).join(' · ')}</Hint>
      </Stack>
      <Hint>
        {why}{' '}
        {asked && !item.firing && (
          <Text color="primary" variant="bodySmall">
            {asked}
          </Text>
        )}
      </Hint>
    </Stack>
  );
}
