import type { BadgeColor } from '@grafana/ui';

import type { Item, Opinion } from '../api/types';

/** In the colours of the dashboard's annotation layers. */
export const STATUSES: Record<Item['status'], { label: string; color: BadgeColor }> = {
  unreviewed: { label: 'Unreviewed', color: 'orange' },
  confirmed: { label: 'Confirmed', color: 'red' },
  dismissed: { label: 'Dismissed', color: 'darkgrey' },
  modified: { label: 'Modified', color: 'purple' },
  added: { label: 'Added', color: 'blue' },
};

export const SEVERITIES: Record<Item['severity'], { label: string; color: string }> = {
  low: { label: 'Low', color: 'yellow' },
  medium: { label: 'Medium', color: 'orange' },
  high: { label: 'High', color: 'red' },
};

export function verdictLabel({ kind, reason }: Pick<Opinion, 'kind' | 'reason'>): string {
  return reason ? { expected: 'Expected', new_normal: 'New normal' }[reason] : STATUSES[kind].label;
}

/** What went wrong, as opposed to where. */
export function subject({ cause, variable }: Pick<Item, 'cause' | 'variable'>): string {
  return { deviation: variable || 'Deviation', silent: 'No data', dead_feed: 'Feed stopped' }[cause];
}

export function place(item: Item): string {
  return item.cause === 'dead_feed' ? item.monitor : item.members > 1 ? item.group : item.entity;
}

export function title(item: Item): string {
  return `${place(item)} · ${subject(item)}`;
}
