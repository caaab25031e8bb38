import type { Chart, Monitor, Span } from '../api/types';
import { clamp, DAY } from '../common/time';

type Clock = Pick<Monitor, 'step' | 'newest'>;

/** An anomaly with enough around it to show what is usual. */
export function recentSpan(span: Span, clock: Clock): Span {
  const margin = Math.max(span.end - span.start, clamp(2 * DAY, 30 * clock.step, 120 * clock.step));
  return widen(span, margin, margin / 2, clock);
}

/** Two weeks, where that is a sensible number of samples. */
export function historySpan(recent: Span, clock: Clock): Span {
  const margin = clamp(12 * DAY, 90 * clock.step, 20_000 * clock.step);
  return widen(recent, margin, margin / 4, clock);
}

function widen({ start, end }: Span, before: number, after: number, { step, newest }: Clock): Span {
  const latest = Math.max(end + step, (newest ?? Infinity) + step);
  return { start: Math.max(start - before, 0), end: Math.round(Math.min(end + after, latest)) };
}

export function union(one: Span, other: Span): Span {
  return { start: Math.min(one.start, other.start), end: Math.max(one.end, other.end) };
}

/** From the first sample to the last, if there are any. */
export function extent({ times, observed }: Chart): Span | undefined {
  const start = times[observed.findIndex((value) => value !== null)];
  const end = times[observed.findLastIndex((value) => value !== null)];
  return start === undefined || end === undefined ? undefined : { start, end };
}

/** CSS that places a span over a plot. Each sample is a step wide, so that a single one can be seen. */
export function position({ start, end }: Span, range: Span, step: number) {
  const percent = (time: number) => clamp((100 * (time - range.start)) / (range.end - range.start), 0, 100);
  return { left: `${percent(start - step / 2)}%`, right: `${100 - percent(end + step / 2)}%` };
}

export function overlaps(one: Span, other: Span): boolean {
  return one.start <= other.end && other.start <= one.end;
}
