import { IconButton, Stack } from '@grafana/ui';
import type { PropsWithChildren } from 'react';

import type { Region, Series } from '../api/types';
import { useApp, useMonitor, useRoom } from '../app/context';
import { isScaled } from '../common/format';
import { Columns, Hint, Section } from '../common/layout';
import { clamp } from '../common/time';
import { Legend } from './Legend';
import { BOTH, SeriesPlot } from './SeriesPlot';
import { historySpan } from './spans';
import type { Marking, Zoom } from './useZoom';

interface Props {
  series: Series;
  zoom: Zoom;
  history: boolean;
  marked?: Region;
  marking?: Marking;
}

/**
 * The LTE paper's two charts. Dragging on the history chooses what the recent one shows.
 * The children go below the recent chart, or beside it in a low view.
 */
export function SeriesCharts({ series, zoom, history, marked, marking, children }: PropsWithChildren<Props>) {
  const { size } = useApp();
  const monitor = useMonitor(series.monitor);
  const unit = monitor.variables.find(({ name }) => name === series.variable)?.unit ?? '';
  const { low } = useRoom();
  const stacked = size.height >= 700;
  const roomy = size.width > (stacked ? 480 : 1100);
  // What the bars and the text take up. Below 540 pixels, the verdict's bar needs a second line.
  const around = !low ? 300 : size.width < 540 && !marking ? 210 : 175;
  const height = stacked ? clamp(size.height - 580, 180, 340) : clamp(size.height - around, 80, 260);
  const beside = !stacked && !low && !children;

  const past = history && (
    <Section
      title="History"
      aside={
        <Stack alignItems="center">
          <Hint>Drag to zoom</Hint>
          <IconButton name="search-plus" tooltip="Zoom in" onClick={zoom.in} />
          <IconButton name="search-minus" tooltip="Zoom out" onClick={zoom.out} />
          {zoom.reset && <IconButton name="history" tooltip="Reset zoom" onClick={zoom.reset} />}
        </Stack>
      }
    >
      <SeriesPlot
        history
        series={series}
        span={historySpan(zoom.recent, monitor)}
        height={beside ? height : 110}
        marked={marked}
        editor={{ purpose: 'zoom', span: zoom.span, onChange: zoom.to }}
      />
    </Section>
  );
  return (
    <>
      <Columns least={stacked ? Number.MAX_SAFE_INTEGER : 280}>
        <Section
          title={`${series.entity} · ${series.variable}${unit && !isScaled(unit) ? ` (${unit})` : ''}`}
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
            span={zoom.span}
            height={height}
            marked={marked}
            editor={marking && { purpose: 'window', span: zoom.window, onChange: marking.onChange }}
          />
        </Section>
        {children}
        {beside && past}
      </Columns>
      {!beside && past}
    </>
  );
}
