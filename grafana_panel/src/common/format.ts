import { dateTimeFormat } from '@grafana/data';

import type { Span } from '../api/types';
import { DAY, HOUR, MINUTE, SECOND } from './time';

const precise = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 4 });
const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 4 });

/** Units are shown as configured. Grafana's own formats would read an altitude in "m" as minutes. */
export function formatValue(value: number | null | undefined, unit = ''): string {
  if (value == null) {
    return '–';
  }
  const size = Math.abs(value);
  const number = (size >= 1e6 ? compact : size >= 1000 ? whole : precise).format(value);
  return unit === '' || unit === '%' ? number + unit : `${number} ${unit}`;
}

export function formatShare(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function count(number: number, noun: string, plural = `${noun}s`): string {
  return `${whole.format(number)} ${number === 1 ? noun : plural}`;
}

/** As short as the time allows: with seconds only if it has them, and the year only if it is far off. */
export function formatTime(time: number, timeZone: string): string {
  const clock = time % SECOND ? 'HH:mm:ss.SSS' : time % MINUTE ? 'HH:mm:ss' : 'HH:mm';
  const day = Math.abs(Date.now() - time) > 300 * DAY ? 'MMM D YYYY' : 'MMM D';
  return dateTimeFormat(time, { timeZone, format: `${day}, ${clock}` });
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
