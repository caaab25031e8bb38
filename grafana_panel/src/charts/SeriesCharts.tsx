import { IconButton, Stack } from '@grafana/ui';
import { useState } from 'react';

import type { Region, Series, Span } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { Columns, Hint, Section } from '../common/layout';
import { isValid } from '../common/SpanFields';
import { clamp } from '../common/time';
import { Legend } from './Legend';
import { BOTH, SeriesPlot } from './SeriesPlot';
import { historySpan, union } from './spans';

export interface Marking {
  window?: Span;
  onChange: (window: Span) => void;
}

interface Props {
  series: Series;
  recent: Span;
  marked?: Region;
  marking?: Marking;
}

/** The LTE paper's two charts. Dragging on the history chooses what the recent one shows. */
export function SeriesCharts({ series, recent, marked, marking }: Props) {
  const { size } = useApp();
  const monitor = useMonitor(series.monitor);
  const [zoom, setZoom] = useState<Span>();
  const window = isValid(marking?.window) ? marking.window : undefined;
  const focus = zoom ?? union(recent, window ?? recent);

  function zoomTo({ start, end }: Span) {
    // A click has no width of its own, so it moves the view.
    const half = end - start < 4 * monitor.step ? Math.round((focus.end - focus.start) / 2) : 0;
    setZoom({ start: start - half, end: end + half });
  }

  const stacked = size.height >= 640;
  const roomy = size.width > (stacked ? 480 : 1100);
  const height = stacked ? clamp(size.height - 620, 170, 340) : clamp(size.height - 280, 110, 220);
  return (
    <Columns least={stacked ? Number.MAX_SAFE_INTEGER : 250}>
      <Section
        title={`${series.entity} · ${series.variable}`}
        aside={
          marking ? (
            <Stack shrink={0}>
              <Hint>Drag to mark</Hint>
            </Stack>
          ) : (
            roomy && <Legend lines={BOTH} />
          )
        }
      >
        <SeriesPlot
          series={series}
          span={focus}
          height={height}
          marked={marked}
          editor={marking && { purpose: 'window', span: window, onChange: marking.onChange }}
        />
      </Section>
      <Section
        title="History"
        aside={
          <Stack alignItems="center">
            <Hint>Drag to zoom</Hint>
            {zoom && (
              <IconButton name="search-minus" tooltip="Reset zoom" onClick={() => setZoom(undefined)} />
            )}
          </Stack>
        }
      >
        <SeriesPlot
          history
          series={series}
          span={historySpan(recent, monitor)}
          height={stacked ? 110 : height}
          marked={marked}
          editor={{ purpose: 'zoom', span: focus, onChange: zoomTo }}
        />
      </Section>
    </Columns>
  );
}
