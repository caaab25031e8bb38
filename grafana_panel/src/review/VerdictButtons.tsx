import { Button, ButtonGroup, Dropdown, Menu } from '@grafana/ui';

import type { Draft } from '../outbox/outbox';
import { KeyButton } from './KeyButton';
import { useKeys } from './useKeys';

const FALSE_ALARM = 'A false alarm';
const NEW_NORMAL = 'A permanent change. This level becomes the baseline.';

interface Props {
  /** Follows each label, where the verdict is not about the whole of the incident on screen. */
  which: string;
  /** It was confirmed before and is still open, so the question is whether it is still a problem. */
  again?: boolean;
  onGive: (draft: Draft) => void;
}

/** Confirm and Dismiss. Each key gives the same verdict, whichever buttons are in sight. */
export function VerdictButtons({ which, again, onGive }: Props) {
  const dismiss = () => onGive({ kind: 'dismissed' });
  const expected = () => onGive({ kind: 'dismissed', reason: 'expected' });
  const newNormal = () => onGive({ kind: 'dismissed', reason: 'new_normal' });
  useKeys({ 5: expected, ...(again ? { 2: dismiss } : { 6: newNormal }) });

  const reasons = (
    <Menu>
      <Menu.Item
        label="Expected"
        description="Real, but you know the cause. Future alerts do not change."
        shortcut="5"
        onClick={expected}
      />
      {again ? (
        <Menu.Item label="Dismiss" description={FALSE_ALARM} shortcut="2" onClick={dismiss} />
      ) : (
        <Menu.Item label="New normal" description={NEW_NORMAL} shortcut="6" onClick={newNormal} />
      )}
    </Menu>
  );
  return (
    <>
      <KeyButton
        variant="primary"
        label={again ? 'Still a problem' : `Confirm${which}`}
        title="A real problem"
        digit={1}
        onPress={() => onGive({ kind: 'confirmed' })}
      />
      <ButtonGroup>
        {again ? (
          <KeyButton label="New normal" title={NEW_NORMAL} digit={6} onPress={newNormal} />
        ) : (
          <KeyButton label={`Dismiss${which}`} title={FALSE_ALARM} digit={2} onPress={dismiss} />
        )}
        <Dropdown overlay={reasons} placement="top-start">
          <Button variant="secondary" icon="angle-up" aria-label="Dismiss with a reason" />
        </Dropdown>
      </ButtonGroup>
    </>
  );
}
