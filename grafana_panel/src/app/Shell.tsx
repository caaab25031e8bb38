import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import type { ApiError } from '../api/error';
import { queueQuery, useAction } from '../api/queries';
import { Loading } from '../common/states';
import { Strip } from '../common/Strip';
import { LearningView } from '../learning/LearningView';
import { OutboxStrip, usePending } from '../outbox/OutboxStrip';
import { LastVerdict } from '../review/LastVerdict';
import { ListToggle, ReviewView } from '../review/ReviewView';
import { dashboardScope } from '../review/useList';
import { useReview } from '../review/useReview';
import { StatusStrip } from '../status/StatusStrip';
import { StatusView } from '../status/StatusView';
import { SummaryView } from '../summary/SummaryView';
import { UnclearTagsView } from '../tags/UnclearTagsView';
import { WorksView } from '../works/WorksView';
import { isKey, type ListName, LISTS, useAddress, type ViewName, VIEWS } from './address';
import { useApp, useRoom } from './context';
import { DemoControls } from './DemoControls';
import { Header } from './Header';

/** Starts on Open now if anything is open. That is decided once, so that the view never changes unasked. */
export function Shell({ failure }: { failure: ApiError | null }) {
  const app = useApp();
  const [address] = useAddress();
  const open = useQuery(queueQuery(app.api, { ...dashboardScope(app), view: 'open', limit: 1 }));
  const [first, setFirst] = useState<ListName>();
  if (!first && !open.isPending) {
    setFirst(open.data?.total ? 'open' : 'queue');
  }
  const view = address.view ?? (isKey(VIEWS, app.home) ? app.home : first);
  return view ? <Views view={view} open={open.data?.total} failure={failure} /> : <Loading />;
}

function Views({ view, open, failure }: { view: ViewName; open?: number; failure: ApiError | null }) {
  const { api, advise } = useApp();
  const { narrow } = useRoom();
  const listing = isKey(LISTS, view);
  // The reviewer's place and unsaved text outlast a look at another view.
  const [list, setList] = useState<ListName>('queue');
  if (listing && view !== list) {
    setList(view);
  }
  const review = useReview(listing ? view : list);
  const { data: unclear = [] } = useQuery({ queryKey: ['unclear tags'], queryFn: api.unclearTags });
  const advance = useAction(api.advance);
  const stuck = usePending().some(({ problem }) => problem);

  return (
    <>
      <Header view={view} open={open} unclear={unclear.length}>
        {listing && <LastVerdict review={review} />}
        {listing && narrow && <ListToggle review={review} />}
        <DemoControls
          busy={advance.isPending}
          onAdvance={() => advance.mutate(undefined, { onSuccess: review.restart })}
        />
      </Header>
      {failure && !(stuck && failure.unreachable) && (
        <Strip tone="warning" text={`${failure.message}. ${advise(failure)}`} />
      )}
      {advance.error && <Strip tone="error" text={`The day did not advance: ${advance.error.message}`} />}
      {view !== 'status' && <StatusStrip />}
      <OutboxStrip connected={!failure} onOpen={review.open} />
      {listing && <ReviewView review={review} />}
      {view === 'summary' && <SummaryView />}
      {view === 'learning' && <LearningView />}
      {view === 'works' && <WorksView />}
      {view === 'status' && <StatusView />}
      {view === 'tags' && <UnclearTagsView tags={unclear} />}
    </>
  );
}
