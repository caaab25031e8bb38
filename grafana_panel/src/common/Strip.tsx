import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Icon, useStyles2 } from '@grafana/ui';
import type { ReactNode } from 'react';

const ICONS = {
  success: 'check',
  info: 'info-circle',
  warning: 'exclamation-triangle',
  error: 'exclamation-circle',
} as const;

type Tone = keyof typeof ICONS;

/** A one-line alert, with its buttons as children. */
export function Strip({ tone, text, children }: { tone: Tone; text: string; children?: ReactNode }) {
  const styles = useStyles2(getStyles, tone);
  return (
    <div role={tone === 'error' || tone === 'warning' ? 'alert' : 'status'} className={styles.strip}>
      <Icon key={tone} name={ICONS[tone]} className={styles.icon} />
      <span className={styles.text}>{text}</span>
      {children}
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2, tone: Tone) => ({
  strip: css({
    ...theme.typography.bodySmall,
    display: 'flex',
    flexWrap: 'wrap',
    alignItems: 'center',
    gap: theme.spacing(1),
    minHeight: theme.spacing(4),
    flexShrink: 0,
    padding: theme.spacing(0.5, 2),
    background: theme.colors[tone].transparent,
  }),
  icon: css({ color: theme.colors[tone].text }),
  text: css({ flex: '1 1 200px', overflowWrap: 'anywhere' }),
});
