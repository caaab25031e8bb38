import { css } from '@emotion/css';
import { Portal, SeriesTable, useTheme2, VizTooltipContainer } from '@grafana/ui';
import { type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { createPortal } from 'react-dom';
import uPlot from 'uplot';
import uPlotCss from 'uplot/dist/uPlot.min.css';

import type { Span } from '../api/types';
import { useApp } from '../app/context';
import { formatTime, formatValue } from '../common/format';
import { colorOf, type Line, plotOptions } from './options';

export type PlotData = [times: number[], ...values: Array<Array<number | null>>];

interface Props {
  /** The last is drawn on top. Keep this constant: the plot is rebuilt when it changes. */
  lines: Line[];
  data: PlotData;
  range: Span;
  height: number;
  unit?: string;
  counts?: boolean;
  slim?: boolean;
  /** It shares its cursor with the other plots of the same time. */
  shared?: boolean;
  /** One more line for the tooltip. */
  remark?: (time: number) => string | undefined;
  /** Drawn over the plotting area. */
  children?: ReactNode;
}

export function TimePlot(props: Props) {
  const { lines, data, range, height, unit = '', counts, slim, shared, remark, children } = props;
  const theme = useTheme2();
  const { timeZone } = useApp();
  const holder = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const [hover, setHover] = useState<{ index: number; x: number; y: number }>();

  useLayoutEffect(() => {
    const element = holder.current as HTMLDivElement;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const setCursor = ({ cursor: { idx, left = 0, top = 0, event }, rect }: uPlot) =>
      setHover(idx == null || !event ? undefined : { index: idx, x: rect.left + left, y: rect.top + top });
    const options = plotOptions({ lines, unit, counts, slim, shared, theme, timeZone });
    const plot = new uPlot({ ...options, ...size(), hooks: { setCursor: [setCursor] } }, undefined, element);
    const observer = new ResizeObserver(() => {
      if (plot.width !== element.clientWidth || plot.height !== element.clientHeight) {
        plot.setSize(size());
      }
    });
    observer.observe(element);
    setPlot(plot);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [lines, unit, counts, slim, shared, theme, timeZone]);

  useLayoutEffect(() => {
    plot?.setData(data, false);
    plot?.setScale('x', { min: range.start, max: range.end });
  }, [plot, data, range.start, range.end]);

  const time = hover && data[0][hover.index];
  return (
    <div ref={holder} className={style} style={{ height }}>
      {plot && createPortal(children, plot.over)}
      {hover && time !== undefined && (
        <Portal>
          <VizTooltipContainer position={hover} offset={{ x: 12, y: 12 }}>
            <SeriesTable
              timestamp={[formatTime(time, timeZone), remark?.(time)].filter(Boolean).join(' · ')}
              series={lines
                .map(({ label, color }, line) => ({
                  label,
                  color: colorOf(theme, color),
                  value: formatValue(data[line + 1]?.[hover.index], unit),
                }))
                .reverse()}
            />
          </VizTooltipContainer>
        </Portal>
      )}
    </div>
  );
}

const style = css(uPlotCss, {
  overflow: 'hidden',
  contain: 'size',
  '.u-hz .u-cursor-x': { borderRight: '1px dashed rgba(120, 120, 130, 0.5)' },
});
