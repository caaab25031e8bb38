import { count } from '../common/format';
import { CancelButton, Footer } from '../common/layout';
import { verdictLabel } from '../common/words';
import { Rationale } from './Rationale';
import type { Review } from './useReview';
import { VerdictButtons } from './VerdictButtons';

/** While rows are ticked, the buttons and their keys are about those rows. */
export function BatchBar({ review }: { review: Review }) {
  const { selected } = review;
  const which = count(selected.length, 'incident');
  return (
    <Footer>
      <Rationale review={review} incident={review.place.id} monitor={selected[0]?.monitor ?? ''}>
        <VerdictButtons
          which={` ${which}`}
          onGive={(draft) => review.judge(`${verdictLabel(draft)}: ${which}`, selected, draft)}
        />
        <CancelButton onClick={review.deselect} />
      </Rationale>
    </Footer>
  );
}
