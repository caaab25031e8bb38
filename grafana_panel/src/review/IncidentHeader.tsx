import { Badge, ClipboardButton, IconButton, Stack, Text } from '@grafana/ui';

import type { Detail, Member } from '../api/types';
import { useApp, useMonitor, useRoom } from '../app/context';
import { recentSpan } from '../charts/spans';
import { VerdictBadge } from '../common/badges';
import { formatSpan, formatTime } from '../common/format';
import { Hint } from '../common/layout';
import { cost, SEVERITIES, stateOf, title } from '../common/words';
import { handoverText } from './handover';
import { useDiagnosis } from './Related';

export type Form = 'note' | 'mute';

interface Props {
  detail: Detail;
  member?: Member;
  asked?: string;
  onForm: (form: Form) => void;
}

export function IncidentHeader({ detail, member, asked, onForm }: Props) {
  const app = useApp();
  const { timeZone, monitors, session } = app;
  const { item, why } = detail;
  const monitor = useMonitor(item.monitor);
  const { low } = useRoom();
  const diagnosis = useDiagnosis(item.id, member, recentSpan(member ?? item, monitor));
  const since = diagnosis?.since ? ` at ${formatTime(diagnosis.since, timeZone)}` : '';
  const shows = diagnosis?.summary && `${diagnosis.summary}${since}.`;
  const wide = item.extent > 1 && `It began on ${item.place} together.`;
  // A slide is told from whole days, which the recent chart does not show.
  const explained = diagnosis && (!shows || item.cause === 'slide') && why;
  const sentence = [wide, shows, explained].filter(Boolean).join(' ');
  const facts = [
    `${SEVERITIES[item.severity].label} severity`,
    formatSpan(item, monitor.step, timeZone),
    cost(item),
    monitors.length > 1 && item.monitor,
  ];
  return (
    <Stack direction="column" gap={low ? 0 : 0.5}>
      <Stack alignItems="flex-start">
        <Stack alignItems="center" wrap="wrap" rowGap={0} grow={1}>
          <Text element="h2" variant="h5" weight="medium">
            {title(item)}
          </Text>
          <State detail={detail} />
          {item.verdict && <VerdictBadge {...item.verdict} />}
          {item.disputed && <Badge color="orange" icon="users-alt" text="Disputed" />}
        </Stack>
        <Stack alignItems="center" gap={0.5} shrink={0}>
          <ClipboardButton
            size="sm"
            variant="secondary"
            fill="text"
            icon="copy"
            tooltip="Copy as text"
            aria-label="Copy as text"
            getText={() => handoverText(detail, sentence, monitor, app)}
          />
          {session.can_review && (
            <>
              <IconButton
                name="comment-alt"
                tooltip="Add a note or ticket link"
                onClick={() => onForm('note')}
              />
              <IconButton name="bell-slash" tooltip="Mute until a date" onClick={() => onForm('mute')} />
            </>
          )}
        </Stack>
      </Stack>
      <Text element="p" variant="bodySmall" color="secondary" truncate={low}>
        {facts.filter(Boolean).join(' · ')}
      </Text>
      {/* The space keeps the line's height while it loads, so that the charts do not jump. */}
      <Text element="p" variant={low ? 'bodySmall' : 'body'} truncate={low}>
        {sentence || '\u00a0'}
      </Text>
      {asked && (item.verdict || !item.firing) && <Hint>{asked}</Hint>}
    </Stack>
  );
}

function State({ detail: { item, why } }: { detail: Detail }) {
  if (!item.alerted && !item.open) {
    return (
      item.status !== 'added' && <Badge color="darkgrey" icon="bell-slash" text="Held back" tooltip={why} />
    );
  }
  const { label, color } = stateOf(item);
  // A dismissal's own badge says how it ended.
  return item.status !== 'dismissed' && <Badge color={color} text={label} />;
}
