import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Tab, TabsBar, useStyles2 } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import type { ApiError } from '../api/error';
import { useAction } from '../api/queries';
import { Strip } from '../common/Strip';
import { UnclearTagsView } from '../tags/UnclearTagsView';
import { LearningView } from '../learning/LearningView';
import { OutboxStrip, usePending } from '../outbox/OutboxStrip';
import { LastVerdict } from '../review/LastVerdict';
import { ReviewView, ROOM_FOR_LIST } from '../review/ReviewView';
import { useReview } from '../review/useReview';
import { StatusView } from '../status/StatusView';
import { WorksView } from '../works/WorksView';
import { useApp } from './context';
import { DemoControls } from './DemoControls';

type TabName = 'Review' | 'Unclear tags' | 'Learning' | 'Planned works' | 'Status';

export function Shell({ failure }: { failure: ApiError | null }) {
  const styles = useStyles2(getStyles);
  const { api, advise, size } = useApp();
  const [tab, setTab] = useState<TabName>('Review');
  const review = useReview();
  const { data: unclear = [] } = useQuery({ queryKey: ['unclear tags'], queryFn: api.unclearTags });
  const advance = useAction(api.advance);
  const stuck = usePending().some(({ problem }) => problem);

  const tabFor = (name: TabName, counter?: number) => (
    <Tab label={name} counter={counter} active={tab === name} onChangeTab={() => setTab(name)} />
  );
  return (
    <>
      <header className={styles.header}>
        <TabsBar hideBorder className={styles.tabs}>
          {tabFor('Review')}
          {(unclear.length > 0 || tab === 'Unclear tags') && tabFor('Unclear tags', unclear.length)}
          {tabFor('Learning')}
          {tabFor('Planned works')}
          {tabFor('Status')}
        </TabsBar>
        {tab === 'Review' && size.width >= ROOM_FOR_LIST && <LastVerdict review={review} />}
        <DemoControls
          busy={advance.isPending}
          onAdvance={() => advance.mutate(undefined, { onSuccess: review.restart })}
        />
      </header>
      {failure && !(stuck && failure.unreachable) && (
        <Strip tone="warning" text={`${failure.message}. ${advise(failure)}`} />
      )}
      {advance.error && <Strip tone="error" text={`The day did not advance: ${advance.error.message}`} />}
      <OutboxStrip />
      {tab === 'Review' && <ReviewView review={review} />}
      {tab === 'Unclear tags' && <UnclearTagsView tags={unclear} />}
      {tab === 'Learning' && <LearningView />}
      {tab === 'Planned works' && <WorksView />}
      {tab === 'Status' && <StatusView />}
    </>
  );
}

const getStyles = (theme: GrafanaTheme2) => ({
  header: css({
    display: 'flex',
    alignItems: 'center',

    columnGap: theme.spacing(1),
    padding: theme.spacing(0, 1),
    borderBottom: `1px solid ${theme.colors.border.weak}`,
  }),
  tabs: css({ marginRight: 'auto', minWidth: 0, scrollbarWidth: 'none' }),
});
