import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Button, type ButtonProps, useStyles2 } from '@grafana/ui';

import { useApp } from '../app/context';
import { useKeys } from './useKeys';

type Props = Pick<ButtonProps, 'variant' | 'size' | 'fill' | 'disabled' | 'title'> & {
  label: string;
  digit: number;
  onPress: () => void;
};

/** A button that its digit presses too. */
export function KeyButton({ label, digit, onPress, variant = 'secondary', ...rest }: Props) {
  const style = useStyles2(getStyle);
  const { root } = useApp();
  useKeys({ [digit]: !rest.disabled && onPress });
  return (
    <Button
      {...rest}
      variant={variant}
      className={tight}
      aria-keyshortcuts={String(digit)}
      onClick={({ detail: clicks }) => {
        // The second click of a double click would land on the next item, unseen.
        if (clicks < 2) {
          root.current?.focus({ preventScroll: true });
          onPress();
        }
      }}
    >
      {label}
      <span aria-hidden className={style}>
        {digit}
      </span>
    </Button>
  );
}

const tight = css({ paddingInline: 10 });

const getStyle = (theme: GrafanaTheme2) =>
  css({
    marginLeft: theme.spacing(1),
    padding: '0 4px',
    border: '1px solid',
    borderRadius: 3,
    fontSize: 10,
    lineHeight: '14px',
    opacity: 0.6,
  });
