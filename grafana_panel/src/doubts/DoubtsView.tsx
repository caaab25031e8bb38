import type { Doubt } from '../api/types';
import { Body, Hint } from '../common/layout';
import { Notice } from '../common/states';
import { DoubtCard } from './DoubtCard';

export function DoubtsView({ doubts }: { doubts: Doubt[] }) {
  return doubts.length ? (
    <Body>
      <Hint>
        These annotations were tagged with a verdict that is not clear. Nothing is learned from one until you
        answer.
      </Hint>
      {doubts.map((doubt) => (
        <DoubtCard key={doubt.annotation} doubt={doubt} />
      ))}
    </Body>
  ) : (
    <Notice icon="check-circle" title="Every tag is settled" advice="Go back to the Review tab." />
  );
}
