import type { BadgeColor } from '@grafana/ui';

import type { Item, Opinion } from '../api/types';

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

/** Only a recovery is green, and only it says that the problem is over. */
const ENDINGS: Record<NonNullable<Item['ending']>, { label: string; color: BadgeColor }> = {
  recovered: { label: 'Recovered', color: 'green' },
  dismissed: { label: 'Dismissed', color: 'darkgrey' },
  muted: { label: 'Muted', color: 'darkgrey' },
  no_data: { label: 'Data stopped', color: 'orange' },
  new_normal: { label: 'New normal', color: 'darkgrey' },
  level_changed: { label: 'Level changed', color: 'orange' },
};

/** Whether it goes on, or else how it ended. */
export function stateOf({ firing, open, ending }: Item): { label: string; color: BadgeColor } {
  if (firing || open) {
    return { label: firing ? 'Firing' : 'Open', color: 'red' };
  }
  return ending ? ENDINGS[ending] : { label: 'No longer reported', color: 'darkgrey' };
}

/** What it cost, and how often it came back. */
export function cost({ impact_text, episodes }: Item): string {
  return [episodes > 1 && `Recurring, ${episodes} times`, impact_text].filter(Boolean).join(' · ');
}

/** What went wrong, as opposed to where. */
export function subject({ cause, variable }: Pick<Item, 'cause' | 'variable'>): string {
  const words: Record<Item['cause'], string> = {
    deviation: variable || 'Deviation',
    silent: 'No data',
    dead_feed: 'Feed stopped',
    slide: `${variable} getting worse`,
    chronic: `${variable} chronically poor`,
  };
  return words[cause];
}

export function title(item: Item): string {
  return `${item.place} · ${subject(item)}`;
}

/** Who gave the verdict that applies. */
export function verdictBy({ verdict }: Pick<Item, 'verdict'>): string {
  return verdict ? `${verdictLabel(verdict)} by ${verdict.author || 'tag'}` : 'Not reviewed';
}

/** A Combobox's options, from the keys of a table. */
export function optionsOf<Key extends string, Value>(
  table: Record<Key, Value>,
  label: (value: Value) => string,
) {
  return (Object.keys(table) as Key[]).map((value) => ({ value, label: label(table[value]) }));
}
