import type { Item, Span } from '../api/types';
import { DAY, HOUR } from '../common/time';
import { SEVERITIES } from '../common/words';
import { useApp } from './context';

export const LISTS = {
  open: 'Open now',
  queue: 'Queue',
  held_back: 'Held back',
  reviewed: 'Reviewed',
  all: 'All incidents',
};
export const VIEWS = {
  ...LISTS,
  summary: 'Summary',
  learning: 'Learning',
  works: 'Works and mutes',
  status: 'Status',
  tags: 'Unclear tags',
};
export const PERIODS = { '8h': 8 * HOUR, '24h': DAY, '7d': 7 * DAY, '30d': 30 * DAY };
export const SORTS = { impact: 'Worst first', time: 'Newest first' };

export type ListName = keyof typeof LISTS;
export type ViewName = keyof typeof VIEWS;

/** What the URL says, so that a view can be shared. */
export interface Address {
  view?: ViewName;
  incident?: number;
  search?: string;
  sort?: keyof typeof SORTS;
  severity: Array<Item['severity']>;
  kpi?: string;
  monitor?: string;
  last?: keyof typeof PERIODS;
  from?: number;
  to?: number;
}

export const NO_FILTER = {
  search: undefined,
  severity: [],
  kpi: undefined,
  monitor: undefined,
  last: undefined,
  from: undefined,
  to: undefined,
} satisfies Address;

export function isKey<T extends object>(known: T, key: unknown): key is keyof T {
  return typeof key === 'string' && Object.hasOwn(known, key);
}

/** A value that makes no sense is left out: a URL may have been cut short or typed. */
export function useAddress(): [Address, (changes: Partial<Address>) => void] {
  const { address, navigate, monitors } = useApp();
  const text = (key: string) => address.get(key) || undefined;
  const number = (key: string) => (/^\d{1,13}$/.test(text(key) ?? '') ? Number(text(key)) : undefined);
  const oneOf = <T extends object>(known: T, key: string) =>
    [text(key)].find((one) => isKey(known, one)) as keyof T | undefined;
  return [
    {
      view: oneOf(VIEWS, 'view'),
      incident: number('incident'),
      search: text('search'),
      sort: oneOf(SORTS, 'sort'),
      severity: address.getAll('severity').filter((one) => isKey(SEVERITIES, one)),
      kpi: text('kpi'),
      monitor: monitors.find(({ name }) => name === text('monitor'))?.name,
      last: oneOf(PERIODS, 'last'),
      from: number('from'),
      to: number('to'),
    },
    (changes) =>
      navigate(
        Object.fromEntries(
          Object.entries({ incident: undefined, ...changes }).map(([key, value]) => [
            key,
            [value ?? []].flat().map(String).filter(Boolean),
          ]),
        ),
      ),
  ];
}

/** The times that the address asks for, if any. */
export function periodOf({ last, from, to }: Address, now: number): Span | undefined {
  if (last) {
    return { start: Math.max(now - PERIODS[last], 0), end: now };
  }
  return from === undefined || to === undefined ? undefined : { start: from, end: to };
}
