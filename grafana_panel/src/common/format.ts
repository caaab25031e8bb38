import { dateTimeFormat, formattedValueToString, getValueFormat } from '@grafana/data';

import type { Span } from '../api/types';
import { DAY, HOUR, MINUTE, SECOND } from './time';

const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const precise = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 4 });

/** Grafana's ids for the usual symbols. No symbol is taken as an id: there, "m" means minutes. */
const FORMATS = new Map(
  Object.entries({
    '%': 'percent',
    bit: 'decbits',
    bits: 'decbits',
    B: 'decbytes',
    bytes: 'decbytes',
    kB: 'deckbytes',
    KB: 'deckbytes',
    MB: 'decmbytes',
    GB: 'decgbytes',
    TB: 'dectbytes',
    KiB: 'kbytes',
    MiB: 'mbytes',
    GiB: 'gbytes',
    bps: 'bps',
    'bit/s': 'bps',
    kbps: 'Kbits',
    'kbit/s': 'Kbits',
    Mbps: 'Mbits',
    'Mbit/s': 'Mbits',
    Gbps: 'Gbits',
    'Gbit/s': 'Gbits',
    ms: 'ms',
    s: 's',
  }),
);

/** Whether Grafana scales this unit, so that a number makes no sense without it. */
export const isScaled = (unit: string) => FORMATS.has(unit);

/** To four digits, in Grafana's format for the unit. Any other unit follows an SI number as it was written. */
export function formatValue(value: number | null | undefined, unit = ''): string {
  if (value == null) {
    return '–';
  }
  const plain = !isScaled(unit) && Math.abs(value) < 1e4;
  const shown = plain ? { text: `${value}` } : getValueFormat(FORMATS.get(unit) ?? 'sishort')(value, 6);
  const number = formattedValueToString({ ...shown, text: precise.format(Number(shown.text)) });
  return isScaled(unit) ? number : `${number} ${unit}`.trim();
}

export const formatCount = whole.format;

/** The name of Grafana's "browser" or "utc". */
export function zoneName(timeZone: string): string {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return timeZone === 'utc' ? 'UTC' : timeZone && timeZone !== 'browser' ? timeZone : own;
}

/** Such as CEST or +08. It may differ between summer and winter. */
export function zoneAt(time: number, timeZone: string): string {
  return dateTimeFormat(time, { timeZone, format: 'z' }) || timeZone;
}

export function formatShare(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function count(number: number, noun: string, plural = `${noun}s`): string {
  return `${whole.format(number)} ${number === 1 ? noun : plural}`;
}

/** With seconds only if the time has them. */
export function clockFormat(time: number): string {
  return time % SECOND ? 'HH:mm:ss.SSS' : time % MINUTE ? 'HH:mm:ss' : 'HH:mm';
}

/** With the year only if it is far off. */
export function formatTime(time: number, timeZone: string): string {
  const day = Math.abs(Date.now() - time) > 300 * DAY ? 'MMM D YYYY' : 'MMM D';
  return dateTimeFormat(time, { timeZone, format: `${day}, ${clockFormat(time)}` });
}

export function formatDuration(duration: number): string {
  const units = [
    [2 * DAY, DAY, 'd'],
    [HOUR, HOUR, 'h'],
    [MINUTE, MINUTE, 'min'],
    [SECOND, SECOND, 's'],
  ] as const;
  const [, size, unit] = units.find(([least]) => duration >= least) ?? [0, 1, 'ms'];
  return `${Number((duration / size).toFixed(1))} ${unit}`;
}

/** A span runs from its first sample to its last, so it lasts one step more than their distance. */
export function formatSpan({ start, end }: Span, step: number, timeZone: string): string {
  return `${formatTime(start, timeZone)} · ${formatDuration(end - start + step)}`;
}

/** When something was done, to the minute. */
export function formatMoment(time: number | null, timeZone: string): string {
  return time === null ? 'Never' : formatTime(time - (time % MINUTE), timeZone);
}
