import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Box, Button, Stack, Text, useStyles2 } from '@grafana/ui';
import type { PropsWithChildren, ReactNode } from 'react';

import { useRoom } from '../app/context';

const useLayout = () => useStyles2(getStyles, useRoom().low);

/** Fills what is left of its parent, and scrolls. */
export function Body({ children }: PropsWithChildren) {
  return <div className={useLayout().body}>{children}</div>;
}

/** Stays in view below a Body. */
export function Footer({ children }: PropsWithChildren) {
  return <div className={useLayout().footer}>{children}</div>;
}

/** As many equal columns as fit. */
export function Columns({ least, children }: PropsWithChildren<{ least: number }>) {
  const gridTemplateColumns = `repeat(auto-fit, minmax(min(${least}px, 100%), 1fr))`;
  return (
    <div className={useLayout().columns} style={{ gridTemplateColumns }}>
      {children}
    </div>
  );
}

export function Section({ title, aside, children }: PropsWithChildren<{ title: string; aside?: ReactNode }>) {
  return (
    <section aria-label={title} className={useLayout().section}>
      <Stack justifyContent="space-between" alignItems="center">
        <Text element="h3" variant={useRoom().low ? 'bodySmall' : 'h6'} truncate>
          {title}
        </Text>
        {aside}
      </Stack>
      {children}
    </section>
  );
}

export function Hint({ children }: { children: NonNullable<ReactNode> }) {
  return (
    <Text variant="bodySmall" color="secondary">
      {children}
    </Text>
  );
}

export function CancelButton({ onClick }: { onClick: () => void }) {
  return (
    <Button variant="secondary" fill="outline" onClick={onClick}>
      Cancel
    </Button>
  );
}

const column = { display: 'flex', flexDirection: 'column', minWidth: 0 } as const;

const getStyles = (theme: GrafanaTheme2, low: boolean) => ({
  body: css(column, {
    flex: 1,
    minHeight: 0,
    gap: theme.spacing(low ? 0.5 : 1.5),
    padding: theme.spacing(low ? 0.5 : 1.5, 2),
    overflowY: 'auto',
    scrollbarWidth: 'thin',
    overflowWrap: 'anywhere',
    '& > *': { flexShrink: 0 },
  }),
  footer: css(column, {
    gap: theme.spacing(low ? 0.5 : 1),
    padding: theme.spacing(low ? 0.5 : 1, 2),
    borderTop: `1px solid ${theme.colors.border.weak}`,
  }),
  columns: css({ display: 'grid', gap: theme.spacing(1.5, 3) }),
  section: css(column, { gap: theme.spacing(low ? 0 : 0.5) }),
});

export function FormBox({ children }: PropsWithChildren) {
  return (
    <Box
      display="flex"
      direction="column"
      gap={1}
      padding={2}
      backgroundColor="secondary"
      borderRadius="default"
    >
      {children}
    </Box>
  );
}
