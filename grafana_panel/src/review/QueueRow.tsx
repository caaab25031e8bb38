import { css, cx } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Checkbox, useStyles2 } from '@grafana/ui';
import { memo, useEffect, useRef } from 'react';

import type { Item } from '../api/types';
import { SeverityBars } from '../common/badges';
import { formatSpan } from '../common/format';
import { place, STATUSES, subject, title } from '../common/words';

interface Props {
  item: Item;
  step: number;
  timeZone: string;
  active: boolean;
  ticked: boolean;
  onOpen: (id: number) => void;
  onTick?: (id: number) => void;
}

export const QueueRow = memo(function QueueRow({
  item,
  step,
  timeZone,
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
      {onTick && (
        <Checkbox aria-label={`Select ${title(item)}`} value={ticked} onChange={() => onTick(item.id)} />
      )}
      <button
        type="button"
        className={styles.button}
        aria-current={active}
        title={title(item)}
        onClick={() => onOpen(item.id)}
      >
        <span className={styles.text}>
          <b>{place(item)}</b> {subject(item)}
          {item.members > 1 && <span className={styles.minor}> +{item.members - 1}</span>}
        </span>
        <SeverityBars severity={item.severity} />
        <span className={cx(styles.text, styles.minor)}>{formatSpan(item, step, timeZone)}</span>
        <span className={cx(styles.minor, item.firing && styles.firing)}>{state(item)}</span>
      </button>
    </li>
  );
});

function state({ disputed, status, firing, alerted }: Item): string {
  if (disputed) {
    return 'Disputed';
  }
  if (status !== 'unreviewed') {
    return STATUSES[status].label;
  }
  return firing ? 'Firing' : alerted ? '' : 'Held back';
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
    gridTemplateColumns: 'minmax(0, 1fr) auto 14px',
    alignItems: 'center',
    columnGap: theme.spacing(1),
    padding: theme.spacing(0.75, 1.5, 0.75, 0),
    border: 'none',
    background: 'none',
    textAlign: 'left',
    lineHeight: theme.typography.body.lineHeight,
    '& > :first-child, & > :last-child': { gridColumn: 'span 2' },
    '& > :nth-child(even)': { justifySelf: 'end' },
    b: { fontWeight: theme.typography.fontWeightMedium, color: theme.colors.text.maxContrast },
  }),
  text: css({ overflow: 'hidden', textOverflow: 'ellipsis', whiteSpace: 'nowrap' }),
  minor: css({ ...theme.typography.bodySmall, color: theme.colors.text.secondary }),
  firing: css({ color: theme.colors.error.text }),
});
