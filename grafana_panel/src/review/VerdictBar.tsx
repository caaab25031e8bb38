import type { Item, Member, Span } from '../api/types';
import { union } from '../charts/spans';
import { count } from '../common/format';
import { CancelButton, Hint } from '../common/layout';
import { isValid, SpanFields } from '../common/SpanFields';
import { Failure } from '../common/states';
import { title, verdictLabel } from '../common/words';
import type { Draft } from '../outbox/outbox';
import { KeyButton } from './KeyButton';
import { Rationale } from './Rationale';
import type { Review } from './useReview';
import { useSaving } from './useSaving';
import { VerdictButtons } from './VerdictButtons';

/** A window being drawn: the true times, or where a confirmation's rationale applies. */
export interface Marks {
  kind: 'modified' | 'confirmed';
  window: Span;
}

interface Props {
  review: Review;
  item: Item;
  /** The members to judge, if not all. */
  apart: Member[];
  marks?: Marks;
  onMark: (marks?: Marks) => void;
  onGiven: () => void;
  onAdd: () => void;
}

export function VerdictBar({ review, item, apart, marks, onMark, onGiven, onAdd }: Props) {
  const { save, busy, error } = useSaving(onGiven);
  const which = apart.length ? ` ${apart.length} of ${item.members}` : '';
  const again = item.open && item.verdict !== null && !item.disputed && !apart.length;
  const explaining = review.place.explain && !marks;

  function give(draft: Draft) {
    const whom = apart.length
      ? `${count(apart.length, 'anomaly', 'anomalies')} of ${item.group}`
      : title(item);
    const members = apart.map(({ id }) => id);
    void save(() => review.judge(`${verdictLabel(draft)}: ${whom}`, [item], { ...draft, members }));
  }
  function mark(kind: Marks['kind']) {
    const { start, end } = apart.reduce<Span>(union, apart[0] ?? item);
    onMark({ kind, window: { start, end } });
  }
  const confirm = () => give({ kind: 'confirmed' });

  return (
    <>
      {marks && <Failure title="Not saved" error={error} />}
      {marks && <SpanFields span={marks.window} onChange={(window) => onMark({ ...marks, window })} />}
      {again && marks?.kind === 'modified' && (
        <Hint>Drag or type the end. It closes if that is before its last two samples.</Hint>
      )}
      <Rationale
        key={String(review.place.explain)}
        review={review}
        incident={item.id}
        monitor={item.monitor}
        onEnter={explaining ? confirm : undefined}
        onMark={marks ? undefined : () => mark('confirmed')}
      >
        {marks ? (
          <>
            <KeyButton
              variant="primary"
              label={marks.kind === 'modified' ? 'Save times' : `Confirm${which}`}
              digit={1}
              disabled={busy || !isValid(marks.window)}
              onPress={() => give(marks)}
            />
            <CancelButton onClick={() => onMark(undefined)} />
          </>
        ) : explaining ? (
          <>
            <KeyButton variant="primary" label="Save rationale" digit={1} onPress={confirm} />
            <CancelButton onClick={() => review.turnTo(review.offset)} />
          </>
        ) : (
          <>
            <VerdictButtons which={which} again={again} onGive={give} />
            <KeyButton
              label={again ? 'It ended at…' : 'Modify'}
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
