import { dateTimeFormat } from '@grafana/data';

import type { Detail, Monitor } from '../api/types';
import type { AppState } from '../app/context';
import { formatDuration } from '../common/format';
import { cost, SEVERITIES, stateOf, title, verdictBy } from '../common/words';

const NAMED = 10;

/** An incident for a ticket or a chat. */
export function handoverText(
  { item, members, notes }: Detail,
  sentence: string,
  { step }: Monitor,
  { timeZone, page }: AppState,
): string {
  const entities = [...new Set(members.filter(({ core }) => core).map(({ entity }) => entity))];
  const more = entities.length > NAMED ? ` and ${entities.length - NAMED} more` : '';
  const start = `${dateTimeFormat(item.start, { timeZone, format: 'YYYY-MM-DD HH:mm' })} ${timeZone}`;
  const state = item.open ? 'still open' : stateOf(item).label.toLowerCase();
  return [
    title(item),
    sentence && `What: ${sentence}`,
    `Where: ${entities.slice(0, NAMED).join(', ') || item.entity}${more} (${item.monitor})`,
    `Since: ${start}, for ${formatDuration(item.end - item.start + step)}, ${state}`,
    `Impact: ${[cost(item), `${SEVERITIES[item.severity].label.toLowerCase()} severity`].filter(Boolean).join(', ')}`,
    `Verdict: ${verdictBy(item)}`,
    ...notes.map(({ author, text }) => `Note from ${author}: ${text}`),
    `${page}?incident=${item.id}`,
  ]
    .filter(Boolean)
    .join('\n');
}
