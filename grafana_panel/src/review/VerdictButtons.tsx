import { Button, ButtonGroup, Dropdown, Menu } from '@grafana/ui';

import type { Draft } from '../outbox/outbox';
import { KeyButton } from './KeyButton';
import { useKeys } from './useKeys';

/** Confirm and Dismiss. `which` follows each, where they are not about the whole of the open incident. */
export function VerdictButtons({ which, onGive }: { which: string; onGive: (draft: Draft) => void }) {
  const expected = () => onGive({ kind: 'dismissed', reason: 'expected' });
  const newNormal = () => onGive({ kind: 'dismissed', reason: 'new_normal' });
  useKeys({ 5: expected, 6: newNormal });

  const reasons = (
    <Menu>
      <Menu.Item
        label="Expected"
        description="Real, but you know the cause. Future alerts do not change."
        shortcut="5"
        onClick={expected}
      />
      <Menu.Item
        label="New normal"
        description="A permanent change. This level becomes the baseline."
        shortcut="6"
        onClick={newNormal}
      />
    </Menu>
  );
  return (
    <>
      <KeyButton
        variant="primary"
        label={`Confirm${which}`}
        title="A real problem"
        digit={1}
        onPress={() => onGive({ kind: 'confirmed' })}
      />
      <ButtonGroup>
        <KeyButton
          label={`Dismiss${which}`}
          title="A false alarm"
          digit={2}
          onPress={() => onGive({ kind: 'dismissed' })}
        />
        <Dropdown overlay={reasons} placement="top-start">
          <Button variant="secondary" icon="angle-up" aria-label="Dismiss with a reason" />
        </Dropdown>
      </ButtonGroup>
    </>
  );
}
