import { css } from '@emotion/css';
import { Box, Spinner, useTheme2 } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { type ComponentProps, useMemo } from 'react';

import { chartQuery } from '../api/queries';
import type { Region, Series, Span } from '../api/types';
import { useApp } from '../app/context';
import { Hint } from '../common/layout';
import { STATUSES } from '../common/words';
import { colorOf, type Line } from './options';
import { SpanEditor } from './SpanEditor';
import { extent, overlaps, position, union } from './spans';
import { type PlotData, TimePlot } from './TimePlot';

const OBSERVED: Line[] = [{ label: 'Observed', color: 'green' }];
export const BOTH: Line[] = [{ label: 'Expected', color: 'blue', draw: 'dashed' }, ...OBSERVED];
const WITH_BAND: Line[] = [
  { label: 'Usual, down to', color: 'blue', draw: 'lower' },
  { label: 'Usual, up to', color: 'blue', draw: 'upper' },
  ...BOTH,
];

interface Props {
  series: Series;
  span: Span;
  height: number;
  /** A history leaves out what was expected, and any stretch before or after the data. */
  history?: boolean;
  /** The anomaly under review. */
  marked?: Region;
  editor?: Pick<ComponentProps<typeof SpanEditor>, 'purpose' | 'span' | 'onChange'>;
}

export function SeriesPlot({ series, span, height, history, marked, editor }: Props) {
  const theme = useTheme2();
  const { api } = useApp();
  const { data: chart, error } = useQuery({
    ...chartQuery(api, series, span),
    placeholderData: (old, query) =>
      JSON.stringify(query?.queryKey[1]) === JSON.stringify(series) ? old : undefined,
  });
  const data = useMemo((): PlotData => {
    const { times = [], observed = [], expected = [], upper = [], lower = [] } = chart ?? {};
    return history ? [times, observed] : [times, lower, upper, expected, observed];
  }, [chart, history]);

  const present = chart && extent(chart);
  if (!chart || !present) {
    const empty = chart && (chart.note || 'No samples in this time range');
    return (
      <Box display="flex" justifyContent="center" alignItems="center" height={`${height}px`}>
        {error || empty ? <Hint>{error?.message ?? empty ?? ''}</Hint> : <Spinner />}
      </Box>
    );
  }

  const { step } = chart;
  const frame = history ? union(present, editor?.span ?? present) : span;
  // A flight or a new cell may begin inside the frame.
  const first = chart.times[0] ?? frame.start;
  const range = {
    start: first < frame.end ? Math.max(first, frame.start) : frame.start - step,
    end: frame.end,
  };
  const others = chart.regions.filter(({ incident }) => incident !== marked?.incident);
  const regions = [...others, ...(marked ? [marked] : [])].filter((region) => overlaps(region, range));
  return (
    <>
      <TimePlot
        lines={history ? OBSERVED : WITH_BAND}
        data={data}
        range={range}
        height={height}
        unit={chart.unit}
        remark={(time) => describe(regions.findLast(({ start, end }) => start <= time && time <= end))}
      >
        {regions.map((region, index) => {
          const quiet = !region.alerted && region.status === 'unreviewed' && region !== marked;
          const color = quiet ? 'gray' : STATUSES[region.status].color;
          const style = {
            ...position(region, range, step),
            background: colorOf(
              theme,
              color,
              region === marked && editor?.purpose !== 'window' ? 0.22 : 0.12,
            ),
            borderColor: colorOf(theme, color),
          };
          return <div key={index} className={regionStyle} style={style} />;
        })}
        {editor && <SpanEditor {...editor} range={range} origin={present.start} step={step} />}
      </TimePlot>
      {chart.note && !history && <Hint>{chart.note}</Hint>}
    </>
  );
}

function describe(region?: Region): string | undefined {
  return (
    region &&
    (region.status === 'unreviewed' && !region.alerted ? 'Held back' : STATUSES[region.status].label)
  );
}

const regionStyle = css({
  position: 'absolute',
  insetBlock: 0,
  minWidth: 3,
  borderBottom: '3px solid',
  pointerEvents: 'none',
});
