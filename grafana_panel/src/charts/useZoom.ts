import { useState } from 'react';

import type { Span } from '../api/types';
import { isValid } from '../common/SpanFields';
import { union } from './spans';

/** The window of a verdict, while it is drawn. */
export interface Marking {
  window?: Span;
  onChange: (window: Span) => void;
}

export type Zoom = ReturnType<typeof useZoom>;

/** The span that the charts show: at first the recent one, widened to hold what is marked. */
export function useZoom(recent: Span, marking: Marking | undefined, step: number) {
  const [chosen, setChosen] = useState<Span>();
  const window = isValid(marking?.window) ? marking.window : undefined;
  const span = chosen ?? union(recent, window ?? recent);
  const around = (start: number, end: number, margin: number) =>
    setChosen({ start: Math.max(Math.round(start - margin), 0), end: Math.round(end + margin) });
  const width = span.end - span.start;
  return {
    recent,
    window,
    span,
    // A click has no width of its own, so it moves the view.
    to: ({ start, end }: Span) => around(start, end, end - start < 4 * step ? width / 2 : 0),
    out: () => around(span.start, span.end, width / 2),
    in: () => around(span.start, span.end, width > 8 * step ? -width / 4 : 0),
    reset: chosen && (() => setChosen(undefined)),
  };
}
