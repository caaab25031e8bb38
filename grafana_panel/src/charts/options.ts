import { colorManipulator, dateTimeFormat, type GrafanaTheme2 } from '@grafana/data';
import uPlot from 'uplot';

import { formatValue, isScaled, zoneName } from '../common/format';
import { DAY, MINUTE, SECOND } from '../common/time';

// In pixels.
const WIDE = 420;
const LETTER = 7;
/** The same for every plot, so that times line up from one to the next. */
export const AXIS = 68;

export interface Line {
  label: string;
  /** A name from Grafana's palette. */
  color: string;
  /** A band is two lines: its lower edge, then its upper. */
  draw?: 'dashed' | 'steps' | 'bars' | 'upper' | 'lower';
}

export function colorOf(theme: GrafanaTheme2, name: string, alpha = 1): string {
  // Badges and the chart palette name their grey differently.
  return colorManipulator.alpha(
    theme.visualization.getColorByName(name === 'darkgrey' ? 'gray' : name),
    alpha,
  );
}

interface Look {
  lines: Line[];
  unit: string;
  /** The values are whole numbers from zero. */
  counts?: boolean;
  slim?: boolean;
  shared?: boolean;
  theme: GrafanaTheme2;
  timeZone: string;
}

/** The look of Grafana's time series panel. */
export function plotOptions({ lines, unit, counts, slim, shared, theme, timeZone }: Look) {
  const grid = { stroke: theme.isDark ? 'rgba(240, 250, 255, 0.09)' : 'rgba(0, 10, 23, 0.09)', width: 1 };
  const axis: uPlot.Axis = {
    font: `12px ${theme.typography.fontFamily}`,
    stroke: theme.colors.text.secondary,
    grid,
    ticks: { ...grid, size: 4 },
    gap: 3,
  };
  return {
    ms: 1,
    tzDate: (time) =>
      timeZone === zoneName('browser') ? new Date(time) : uPlot.tzDate(new Date(time), timeZone),
    legend: { show: false },
    padding: slim ? [3, 16, 1, 0] : [8, 16, 0, 0],
    cursor: {
      y: false,
      ...(shared && { sync: { key: 'kpiloop' } }),
      drag: { x: false, y: false },
      points: { show: false },
      bind: { dblclick: () => null },
    },
    scales: { x: { auto: false }, y: counts ? { range: (_, __, most) => [0, Math.max(most * 1.1, 2)] } : {} },
    axes: [
      {
        ...axis,
        show: !slim,
        size: 22,
        space: (plot) => (isDated(plot) ? 100 : 60),
        values: (plot, ticks, _, __, gap) =>
          ticks.map((time) => {
            const clock = dateTimeFormat(time, { timeZone, format: tickFormat(gap, isDated(plot)) });
            const label = clock === '00:00' ? dateTimeFormat(time, { timeZone, format: 'MMM D' }) : clock;
            const x = plot.valToPos(time, 'x', true) / devicePixelRatio;
            return Math.min(x, plot.width - x) < (label.length * LETTER) / 2 ? '' : label; // it would be cut off
          }),
      },
      {
        ...axis,
        space: 26,
        ...(slim && { splits: (_, __, least, most) => [Number((most - (most - least) / 5).toPrecision(2))] }),
        ...(counts && { incrs: [1, 10, 100, 1e3, 1e4, 1e5].flatMap((ten) => [ten, 2 * ten, 5 * ten]) }),
        size: (_, labels) =>
          Math.max(shared ? AXIS : 26, ...(labels ?? []).map(({ length }) => 12 + LETTER * length)),
        values: (_, ticks) => ticks.map((value) => formatValue(value, isScaled(unit) ? unit : '')),
      },
    ],
    series: [{}, ...lines.map((line) => seriesOptions(line, theme))],
    bands: lines.flatMap(({ draw, color }, index): uPlot.Band[] =>
      draw === 'upper' ? [{ series: [index + 1, index], fill: colorOf(theme, color, 0.14) }] : [],
    ),
  } satisfies Partial<uPlot.Options>;
}

function seriesOptions({ color, draw }: Line, theme: GrafanaTheme2): uPlot.Series {
  const stroke = colorOf(theme, color);
  const points = { show: false };
  switch (draw) {
    case 'upper':
    case 'lower':
      return { stroke: 'transparent', points };
    case 'dashed':
      return { stroke, dash: [4 * devicePixelRatio, 3 * devicePixelRatio], points };
    case 'steps':
      return { stroke, width: 2, paths: uPlot.paths.stepped?.({ align: 1 }), points };
    case 'bars':
      return {
        stroke,
        fill: colorOf(theme, color, 0.5),
        paths: uPlot.paths.bars?.({ size: [0.7, 32] }),
        points,
      };
    default:
      return { stroke, width: 1.5, points: { show: false, filter: loneSamples, size: 4, fill: stroke } };
  }
}

/** A sample between two gaps has no line to lie on. */
function loneSamples(plot: uPlot, series: number): number[] {
  const values = Array.from(plot.data[series] ?? []);
  return values.flatMap((value, at) =>
    value != null && values[at - 1] == null && values[at + 1] == null ? [at] : [],
  );
}

/** Hours carry their date where there are several days, and room for it. */
function isDated({ scales: { x }, width }: uPlot): boolean {
  return (x?.max ?? 0) - (x?.min ?? 0) > DAY && width > WIDE;
}

function tickFormat(gap: number, dated: boolean): string {
  if (gap < MINUTE) {
    return gap < SECOND ? 'mm:ss.SSS' : 'HH:mm:ss';
  }
  return gap >= DAY ? 'MMM D' : dated ? 'MMM D HH:mm' : 'HH:mm';
}
