import { css } from '@emotion/css';
import { useTheme2 } from '@grafana/ui';

import type { Region, Span } from '../api/types';
import { STATUSES } from '../common/words';
import { colorOf } from './options';
import { position } from './spans';

const isHeldBack = ({ status, alerted }: Region) => status === 'unreviewed' && !alerted;

export function regionLabel(region: Region): string {
  return isHeldBack(region) ? 'Held back' : STATUSES[region.status].label;
}

interface Props {
  region: Region;
  range: Span;
  step: number;
  strong: boolean;
  /** It is another series' anomaly, and says nothing about this one. */
  timeOnly?: boolean;
}

/** An incident on a plot. One that was held back is only underlined. */
export function RegionMark({ region, range, step, strong, timeOnly }: Props) {
  const theme = useTheme2();
  const { color } = STATUSES[region.status];
  const [fill, line] = strong ? [0.22, 1] : isHeldBack(region) ? [0, 0.5] : [0.12, 1];
  const paint = timeOnly
    ? { background: theme.colors.action.selected, border: 0 }
    : { background: colorOf(theme, color, fill), borderColor: colorOf(theme, color, line) };
  return <div className={style} style={{ ...position(region, range, step), ...paint }} />;
}

const style = css({
  position: 'absolute',
  insetBlock: 0,
  minWidth: 3,
  borderBottom: '3px solid',
  pointerEvents: 'none',
});
