import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { useStyles2 } from '@grafana/ui';
import type { PropsWithChildren } from 'react';

/** Gives a whole page the look of one large panel. */
export function Frame({ children }: PropsWithChildren) {
  return <div className={useStyles2(getStyle)}>{children}</div>;
}

const getStyle = (theme: GrafanaTheme2) =>
  css({
    position: 'absolute',
    inset: theme.spacing(2),
    overflow: 'hidden',
    background: theme.colors.background.primary,
    border: `1px solid ${theme.colors.border.weak}`,
    borderRadius: theme.shape.radius.default,
    [theme.breakpoints.down('md')]: { inset: 0 },
  });
