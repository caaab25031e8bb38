import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { useStyles2 } from '@grafana/ui';
import { type PointerEvent, useState } from 'react';

import type { Span } from '../api/types';
import { clamp } from '../common/time';
import { overlaps, position } from './spans';

interface Props {
  /** What the plot below shows. */
  range: Span;
  /** Times snap to samples, which lie a whole number of steps from the origin. */
  origin: number;
  step: number;
  /** A window is part of a verdict; a zoom only chooses what to look at. */
  purpose: 'window' | 'zoom';
  span?: Span;
  onChange: (span: Span) => void;
}

/** Drag on the plot for a new span, or drag an edge to move it. */
export function SpanEditor({ range, origin, step, purpose, span, onChange }: Props) {
  const styles = useStyles2(getStyles, purpose);
  const [drag, setDrag] = useState<{ fixed: number; moving: number }>();
  const dragged = drag && {
    start: Math.min(drag.fixed, drag.moving),
    end: Math.max(drag.fixed, drag.moving),
  };
  const shown = dragged ?? span;

  function timeAt({ clientX, currentTarget }: PointerEvent) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const time = range.start + clamp((clientX - left) / width, 0, 1) * (range.end - range.start);
    return origin + Math.round((time - origin) / step) * step;
  }

  function begin(event: PointerEvent<HTMLElement>) {
    if (event.button !== 0) {
      return;
    }
    const { edge } = (event.target as HTMLElement).dataset;
    event.currentTarget.setPointerCapture(event.pointerId);
    if (span && edge) {
      setDrag(
        edge === 'start' ? { fixed: span.end, moving: span.start } : { fixed: span.start, moving: span.end },
      );
    } else {
      setDrag({ fixed: timeAt(event), moving: timeAt(event) });
    }
  }

  return (
    <div
      className={styles.surface}
      data-testid={purpose}
      onPointerDown={begin}
      onPointerMove={(event) => drag && setDrag({ ...drag, moving: timeAt(event) })}
      onPointerUp={() => dragged && onChange(dragged)}
      onLostPointerCapture={() => setDrag(undefined)}
    >
      {shown && overlaps(shown, range) && (
        <div className={styles.span} style={position(shown, range, step)}>
          <div className={styles.edge} data-edge="start" style={{ left: -8 }} />
          <div className={styles.edge} data-edge="end" style={{ right: -8 }} />
        </div>
      )}
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2, purpose: Props['purpose']) => {
  const { primary, secondary, border, text } = theme.colors;
  const marking = purpose === 'window';
  return {
    surface: css({
      position: 'absolute',
      inset: 0,
      cursor: 'crosshair',
      touchAction: 'pan-y',
      userSelect: 'none',
    }),
    span: css({
      position: 'absolute',
      insetBlock: 0,
      background: marking ? primary.transparent : secondary.transparent,
      borderInline: `1px solid ${marking ? primary.border : border.strong}`,
    }),
    edge: css({
      position: 'absolute',
      insetBlock: 0,
      width: 10,
      cursor: 'ew-resize',
      '&::after': {
        content: '""',
        position: 'absolute',
        top: 'calc(50% - 10px)',
        width: 5,
        height: 20,
        borderRadius: theme.shape.radius.pill,
        background: marking ? primary.border : text.disabled,
      },
      '&[data-edge=start]::after': { right: 0 },
    }),
  };
};
