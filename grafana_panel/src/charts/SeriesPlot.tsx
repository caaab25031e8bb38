import { Box, Spinner } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { type ComponentProps, useMemo } from 'react';

import { chartQuery } from '../api/queries';
import type { Chart, Region, Series, Span } from '../api/types';
import { useApp } from '../app/context';
import { Hint } from '../common/layout';
import type { Line } from './options';
import { regionLabel, RegionMark } from './RegionMark';
import { SpanEditor } from './SpanEditor';
import { extent, overlaps, union } from './spans';
import { type PlotData, TimePlot } from './TimePlot';

const OBSERVED: Line[] = [{ label: 'Observed', color: 'green' }];
export const BOTH: Line[] = [{ label: 'Expected', color: 'blue', draw: 'dashed' }, ...OBSERVED];
const WITH_BAND: Line[] = [
  { label: 'Normal range, low', color: 'blue', draw: 'lower' },
  { label: 'Normal range, high', color: 'blue', draw: 'upper' },
  ...BOTH,
];

interface Props {
  span: Span;
  height: number;
  /** A history leaves out what was expected, and any stretch before or after the data. */
  history?: boolean;
  /** A low plot with no time axis, to go with a full one. */
  slim?: boolean;
  /** The anomaly under review. */
  marked?: Region;
  editor?: Pick<ComponentProps<typeof SpanEditor>, 'purpose' | 'span' | 'onChange'>;
}

export function SeriesPlot({ series, ...props }: Props & { series: Series }) {
  const { api } = useApp();
  const { data: chart, error } = useQuery({
    ...chartQuery(api, series, props.span),
    placeholderData: (old, query) =>
      JSON.stringify(query?.queryKey[1]) === JSON.stringify(series) ? old : undefined,
  });
  return <ChartPlot chart={chart} error={error} {...props} />;
}

export function ChartPlot(props: Props & { chart?: Chart; error?: Error | null }) {
  const { chart, error, span, height, history, slim, marked, editor } = props;
  const data = useMemo((): PlotData => {
    const { times = [], observed = [], expected = [], upper = [], lower = [] } = chart ?? {};
    // A band below zero would take up the plot of a KPI that never goes there.
    const floor = [...observed, ...expected].some((value) => (value ?? 0) < 0) ? -Infinity : 0;
    const low = lower.map((value) => value && Math.max(value, floor));
    return history ? [times, observed] : [times, low, upper, expected, observed];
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
  const others = (slim ? [] : chart.regions).filter(({ incident }) => incident !== marked?.incident);
  const regions = [...others, ...(marked ? [marked] : [])].filter((region) => overlaps(region, range));
  return (
    <>
      <TimePlot
        lines={history ? OBSERVED : WITH_BAND}
        data={data}
        range={range}
        height={height}
        unit={chart.unit}
        slim={slim}
        shared={!history}
        remark={(time) =>
          (slim ? [] : regions)
            .filter(({ start, end }) => start <= time && time <= end)
            .map(regionLabel)
            .at(-1)
        }
      >
        {regions.map((region, index) => (
          <RegionMark
            key={index}
            region={region}
            range={range}
            step={step}
            strong={region === marked && editor?.purpose !== 'window'}
            timeOnly={slim}
          />
        ))}
        {editor && <SpanEditor {...editor} range={range} origin={present.start} step={step} />}
      </TimePlot>
      {chart.note && !history && !slim && <Hint>{chart.note}</Hint>}
    </>
  );
}
