import { css } from '@emotion/css';
import { Badge, useTheme2 } from '@grafana/ui';

import type { Item, Opinion } from '../api/types';
import { SEVERITIES, STATUSES, verdictLabel } from './words';

export function VerdictBadge({ kind, reason }: Pick<Opinion, 'kind' | 'reason'>) {
  return <Badge text={verdictLabel({ kind, reason })} color={STATUSES[kind].color} />;
}

/** One, two or three bars, so that severity does not rest on colour alone. */
export function SeverityBars({ severity }: Pick<Item, 'severity'>) {
  const theme = useTheme2();
  const { label, color } = SEVERITIES[severity];
  const level = Object.keys(SEVERITIES).indexOf(severity);
  return (
    <svg role="img" width={14} height={12} className={bars}>
      <title>{`${label} severity`}</title>
      {[0, 1, 2].map((bar) => (
        <rect
          key={bar}
          x={5 * bar}
          y={7 - 3.5 * bar}
          width={4}
          height={5 + 3.5 * bar}
          rx={1}
          fill={bar <= level ? theme.visualization.getColorByName(color) : theme.colors.border.medium}
        />
      ))}
    </svg>
  );
}

const bars = css({ flexShrink: 0 });
