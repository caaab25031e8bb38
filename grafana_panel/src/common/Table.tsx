import { css, cx } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { useStyles2 } from '@grafana/ui';
import type { ReactNode } from 'react';

import { useApp } from '../app/context';

interface Column<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  kind?: 'number' | 'prose' | 'control';
}

interface Props<Row> {
  label: string;
  rows: Row[];
  /** Those that are false are left out. */
  columns: Array<Column<Row> | false>;
  active?: Row;
  onPick?: (row: Row) => void;
  /** It is the view's main content, so the view scrolls, and not the table. */
  tall?: boolean;
}

export function Table<Row>({ label, rows, columns, active, onPick, tall }: Props<Row>) {
  const styles = useStyles2(getStyles, useApp().size.width < 1100);
  const shown = columns.filter((column) => column !== false);
  return (
    <div className={styles.scroller} style={{ maxHeight: tall ? undefined : 320 }}>
      <table aria-label={label} className={styles.table}>
        <thead hidden={shown.every(({ header }) => !header)}>
          <tr>
            {shown.map(({ header, kind }, index) => (
              <th key={index} className={kind && styles[kind]}>
                {header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr
              key={index}
              className={cx(onPick && styles.pickable, row === active && styles.active)}
              tabIndex={onPick && 0}
              onClick={() => onPick?.(row)}
              onKeyDown={({ key, target, currentTarget }) =>
                key === 'Enter' && target === currentTarget && onPick?.(row)
              }
            >
              {shown.map(({ cell, kind }, index) => (
                <td key={index} className={kind && styles[kind]}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2, dense: boolean) => ({
  scroller: css({ overflow: 'auto', flexShrink: 0 }),
  table: css({
    ...(dense && theme.typography.bodySmall),
    width: '100%',
    whiteSpace: 'nowrap',
    'th, td': { padding: theme.spacing(0.5, 1), borderBottom: `1px solid ${theme.colors.border.weak}` },
    th: {
      ...theme.typography.bodySmall,
      whiteSpace: 'normal',
      overflowWrap: 'normal',
      position: 'sticky',
      top: 0,
      zIndex: 2,
      background: theme.colors.background.primary,
      color: theme.colors.text.secondary,
      fontWeight: theme.typography.fontWeightMedium,
    },
  }),
  pickable: css({ cursor: 'pointer', '&:hover': { background: theme.colors.action.hover } }),
  active: css({ background: theme.colors.action.selected }),
  number: css({ textAlign: 'right', fontVariantNumeric: 'tabular-nums' }),
  prose: css({ whiteSpace: 'pre-wrap', overflowWrap: 'anywhere', minWidth: 220 }),
  control: css({ width: 1 }),
});
