import type { UnclearTag } from '../api/types';
import { Body, Hint } from '../common/layout';
import { Notice } from '../common/states';
import { UnclearTagCard } from './UnclearTagCard';

export function UnclearTagsView({ tags }: { tags: UnclearTag[] }) {
  return tags.length ? (
    <Body>
      <Hint>
        These annotations have a verdict tag, but it is not clear what it means. kpiloop learns nothing from
        them until you answer.
      </Hint>
      {tags.map((tag) => (
        <UnclearTagCard key={tag.annotation} tag={tag} />
      ))}
    </Body>
  ) : (
    <Notice icon="check-circle" title="No unclear tags" advice="Go back to the Queue." />
  );
}
