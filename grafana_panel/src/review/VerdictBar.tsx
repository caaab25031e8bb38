import { Button, ButtonGroup, Dropdown, Menu } from '@grafana/ui';
import { useState } from 'react';

import type { Item, Member, Span } from '../api/types';
import { union } from '../charts/spans';

import { isValid, SpanFields } from '../common/SpanFields';
import type { Draft } from '../outbox/outbox';
import { KeyButton } from './KeyButton';
import { Rationale } from './Rationale';
import { useKeys } from './useKeys';

/** A window being drawn: the true times, or where a confirmation's rationale applies. */
export interface Marks {
  kind: 'modified' | 'confirmed';
  window: Span;
}

interface Props {
  item: Item;
  /** The members to judge, if not all. */
  apart: Member[];
  explain?: boolean;
  marks?: Marks;
  onMark: (marks?: Marks) => void;
  onGive: (draft: Draft) => void;
  onAdd: () => void;
}

export function VerdictBar({ item, apart, explain, marks, onMark, onGive, onAdd }: Props) {
  const [rationale, setRationale] = useState('');
  const which = apart.length ? ` ${apart.length} of ${item.members}` : '';

  function give(draft: Draft) {
    onGive({ ...draft, shown: item.member_ids, rationale: rationale.trim() });
    setRationale('');
  }
  function mark(kind: Marks['kind']) {
    const { start, end } = apart.reduce<Span>(union, apart[0] ?? item);
    onMark({ kind, window: { start, end } });
  }
  const expected = () => give({ kind: 'dismissed', reason: 'expected' });
  const newNormal = () => give({ kind: 'dismissed', reason: 'new_normal' });
  useKeys({ 5: !marks && expected, 6: !marks && newNormal });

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
      {marks && <SpanFields span={marks.window} onChange={(window) => onMark({ ...marks, window })} />}
      <Rationale
        monitor={item.monitor}
        text={rationale}
        focus={explain}
        onChange={setRationale}
        onMark={marks ? undefined : () => mark('confirmed')}
      >
        {marks ? (
          <>
            <KeyButton
              variant="primary"
              label={marks.kind === 'modified' ? 'Save times' : `Confirm${which}`}
              digit={1}
              disabled={!isValid(marks.window)}
              onPress={() => give(marks)}
            />
            <Button variant="secondary" fill="outline" onClick={() => onMark(undefined)}>
              Cancel
            </Button>
          </>
        ) : (
          <>
            <KeyButton
              variant="primary"
              label={`Confirm${which}`}
              title="A real problem"
              digit={1}
              onPress={() => give({ kind: 'confirmed' })}
            />
            <ButtonGroup>
              <KeyButton
                label={`Dismiss${which}`}
                title="A false alarm"
                digit={2}
                onPress={() => give({ kind: 'dismissed' })}
              />
              <Dropdown overlay={reasons} placement="top-start">
                <Button variant="secondary" icon="angle-up" aria-label="Dismiss with a reason" />
              </Dropdown>
            </ButtonGroup>
            <KeyButton
              label="Modify"
              title="Real, but the start or end is wrong"
              digit={3}
              onPress={() => mark('modified')}
            />
            <KeyButton label="Add" title="Add an anomaly that was missed" digit={4} onPress={onAdd} />
          </>
        )}
      </Rationale>
    </>
  );
}
