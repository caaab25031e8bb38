import { Box } from '@grafana/ui';

import type { Progress } from '../api/types';
import { useApp } from '../app/context';
import { Legend } from '../charts/Legend';
import type { Line } from '../charts/options';
import { type PlotData, TimePlot } from '../charts/TimePlot';
import { Columns, Hint, Section } from '../common/layout';
import { clamp, DAY } from '../common/time';
import { SEVERITIES, STATUSES } from '../common/words';

const KINDS = ['confirmed', 'dismissed', 'modified', 'added'] as const;
const LEVELS = ['low', 'medium', 'high'] as const;

const VERDICTS = KINDS.map((kind): Line => ({ ...STATUSES[kind], draw: 'steps' }));
const THRESHOLDS = LEVELS.map((level): Line => ({ ...SEVERITIES[level], draw: 'steps' }));
const ALERTS: Line[] = [{ label: 'Alerts', color: 'orange', draw: 'bars' }];

/** The LTE paper's figures 4 and 5, and the alerts that result. */
export function LearningCharts({ progress }: { progress: Progress }) {
  const { now } = useApp().session;
  const { alerts_by_day: alerts } = progress;
  return (
    <Columns least={250}>
      <Figure
        title="Alerts a day"
        empty="No alerts yet"
        lines={ALERTS}
        data={[alerts.map(([day]) => Number(day)), alerts.map(([, number]) => Number(number))]}
        margin={DAY / 2}
        counts
      />
      <Figure
        title="Verdicts so far"
        empty="No verdicts yet"
        lines={VERDICTS}
        data={totals(progress, now)}
        counts
      />
      <Figure title="Thresholds" empty="No model yet" lines={THRESHOLDS} data={thresholds(progress, now)} />
    </Columns>
  );
}

function totals({ days }: Progress, now: number): PlotData {
  const times = days.map(({ day }) => day);
  const series = KINDS.map((kind) => {
    let total = 0;
    return [0, ...days.map((counts) => (total += counts[kind])), total];
  });
  return times.length
    ? [[Math.min(...times) - DAY, ...times, Math.max(now, Math.max(...times) + DAY)], ...series]
    : [[]];
}

/** A rejected version was never in use. The last one in use runs on to now. */
function thresholds({ versions }: Progress, now: number): PlotData {
  const used = versions.filter(({ outcome }) => outcome !== 'rejected').reverse();
  const points = [
    ...used,
    ...used.slice(-1).map((last) => ({ ...last, at: Math.max(now, last.at + DAY / 2) })),
  ];
  return [points.map(({ at }) => at), ...LEVELS.map((level) => points.map((point) => point[level]))];
}

interface FigureProps {
  title: string;
  empty: string;
  lines: Line[];
  data: PlotData;
  margin?: number;
  counts?: boolean;
}

function Figure({ title, empty, lines, data, margin = 0, counts }: FigureProps) {
  const height = clamp(useApp().size.height / 4, 130, 240);
  const [times] = data;
  const range = { start: Math.min(...times) - margin, end: Math.max(...times) + margin };
  return (
    <Section title={title}>
      {times.length ? (
        <>
          <TimePlot lines={lines} data={data} range={range} height={height} counts={counts} />
          <Legend lines={lines} />
        </>
      ) : (
        <Box display="flex" justifyContent="center" alignItems="center" height={`${height}px`}>
          <Hint>{empty}</Hint>
        </Box>
      )}
    </Section>
  );
}
