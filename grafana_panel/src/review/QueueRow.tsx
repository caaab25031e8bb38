import { css, cx } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Checkbox, useStyles2 } from '@grafana/ui';
import { memo, useEffect, useRef } from 'react';

import type { Item } from '../api/types';
import { SeverityBars } from '../common/badges';
import { formatSpan } from '../common/format';
import { cost, stateOf, subject, title, verdictBy, verdictLabel } from '../common/words';

interface Props {
  item: Item;
  step: number;
  timeZone: string;
  /** In Open now, a row says who has seen it. */
  handover: boolean;
  active: boolean;
  /** Undefined while no row is ticked. */
  ticked?: boolean;
  onOpen: (id: number) => void;
  onTick?: (id: number) => void;
}

export const QueueRow = memo(function QueueRow({
  item,
  step,
  timeZone,
  handover,
  active,
  ticked,
  onOpen,
  onTick,
}: Props) {
  const styles = useStyles2(getStyles);
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => {
    // scrollIntoView would move the dashboard too.
    const { current: element } = row;
    if (active && element?.parentElement) {
      const list = element.parentElement;
      const least = element.offsetTop + element.offsetHeight - list.clientHeight;
      list.scrollTop = Math.min(Math.max(list.scrollTop, least), element.offsetTop);
    }
  }, [active]);

  return (
    <li ref={row} className={cx(styles.row, active && styles.active)}>
      <div className={cx(styles.mark, onTick && (ticked === undefined ? styles.tickable : styles.ticking))}>
        <SeverityBars severity={item.severity} />
        {onTick && (
          <Checkbox aria-label={`Select ${title(item)}`} value={!!ticked} onChange={() => onTick(item.id)} />
        )}
      </div>
      <button
        type="button"
        className={styles.button}
        aria-current={active}
        title={title(item)}
        onClick={() => onOpen(item.id)}
      >
        <span className={cx(styles.text, styles.wide)}>
          <b>{item.place}</b> {subject(item)}
        </span>
        <span className={cx(styles.text, styles.minor)}>{formatSpan(item, step, timeZone)}</span>
        <span
          className={cx(
            styles.text,
            styles.minor,
            item.firing && !(handover && item.verdict) && styles.firing,
          )}
        >
          {handover ? verdictBy(item) : state(item)}
        </span>
        <span className={cx(styles.text, styles.minor, styles.wide)}>{cost(item)}</span>
      </button>
    </li>
  );
});

function state(item: Item): string {
  const { disputed, verdict, alerted, open, why_asked } = item;
  if (disputed) {
    return 'Disputed';
  }
  if (verdict) {
    return open && why_asked ? 'Still a problem?' : verdictLabel(verdict);
  }
  return alerted ? stateOf(item).label : 'Held back';
}

const getStyles = (theme: GrafanaTheme2) => ({
  row: css({
    position: 'relative',
    display: 'flex',
    alignItems: 'center',
    gap: theme.spacing(1.5),
    paddingLeft: theme.spacing(2),
    '&:hover': { background: theme.colors.action.hover },
  }),
  // The checkbox takes the place of the severity, and only when it may be wanted.
  mark: css({ display: 'grid', placeItems: 'center', '& > *': { gridArea: '1 / 1' } }),
  tickable: css({
    '& label': { opacity: 0 },
    '&:hover, &:has(:focus-visible)': { '& label': { opacity: 1 }, '& > svg': { opacity: 0 } },
  }),
  ticking: css({ '& > svg': { opacity: 0 } }),
  active: css({
    '&, &:hover': { background: theme.colors.action.selected },
    '&::before': {
      content: '""',
      position: 'absolute',
      inset: '0 auto 0 0',
      width: theme.spacing(0.5),
      borderRadius: theme.shape.radius.default,
      background: theme.colors.gradients.brandVertical,
    },
  }),
  button: css({
    flex: 1,
    minWidth: 0,
    display: 'grid',
    gridTemplateColumns: 'minmax(0, auto) minmax(0, auto)',
    alignItems: 'center',
    columnGap: theme.spacing(1),
    padding: theme.spacing(0.75, 1.5, 0.75, 0),
    border: 'none',
    background: 'none',
    textAlign: 'left',
    lineHeight: theme.typography.body.lineHeight,
    '& > :nth-child(3)': { textAlign: 'right' },
    b: { fontWeight: theme.typography.fontWeightMedium, color: theme.colors.text.maxContrast },
  }),
  wide: css({ gridColumn: 'span 2' }),
  text: css({ overflow: 'hidden', textOverflow: 'ellipsis', whiteSpace: 'nowrap' }),
  minor: css({ ...theme.typography.bodySmall, color: theme.colors.text.secondary }),
  firing: css({ color: theme.colors.error.text }),
});
