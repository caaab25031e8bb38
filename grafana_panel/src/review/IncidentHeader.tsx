import { Badge, ClipboardButton, IconButton, Stack, Text } from '@grafana/ui';

import type { Detail, Member } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { recentSpan } from '../charts/spans';
import { VerdictBadge } from '../common/badges';
import { formatSpan, formatTime } from '../common/format';
import { Hint } from '../common/layout';
import { ENDINGS, SEVERITIES, title } from '../common/words';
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
  const diagnosis = useDiagnosis(item.id, member, recentSpan(member ?? item, monitor));
  const since = diagnosis?.since ? ` at ${formatTime(diagnosis.since, timeZone)}` : '';
  const sentence = diagnosis ? (diagnosis.summary ? `${diagnosis.summary}${since}.` : why) : '';
  const facts = [
    `${SEVERITIES[item.severity].label} severity`,
    formatSpan(item, monitor.step, timeZone),
    item.impact_text,
    item.episodes > 1 && `${item.episodes} times`,
    monitors.length > 1 && item.monitor,
  ];
  return (
    <Stack direction="column" gap={0.5}>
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
      <Hint>{facts.filter(Boolean).join(' · ')}</Hint>
      {/* The space keeps the line's height while it loads, so that the charts do not jump. */}
      <Text element="p">{sentence || '\u00a0'}</Text>
      {asked && !item.firing && <Hint>{asked}</Hint>}
    </Stack>
  );
}

function State({ detail: { item, why } }: { detail: Detail }) {
  if (item.firing) {
    return <Badge color="red" icon="bell" text="Firing" />;
  }
  if (item.open) {
    return <Badge color="red" text="Open" tooltip="It has not ended, but its alert is not firing" />;
  }
  if (!item.alerted) {
    return (
      item.status !== 'added' && <Badge color="darkgrey" icon="bell-slash" text="Held back" tooltip={why} />
    );
  }
  // A dismissal's own badge says how it ended.
  return (
    item.ending &&
    item.status !== 'dismissed' && (
      <Badge color={ENDINGS[item.ending].color} text={ENDINGS[item.ending].label} />
    )
  );
}
