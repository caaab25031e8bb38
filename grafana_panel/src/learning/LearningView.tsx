import { Button, Stack } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { useAction } from '../api/queries';
import type { Progress } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { count, formatMoment, formatShare } from '../common/format';
import { Body, Columns } from '../common/layout';
import { MonitorPicker } from '../common/SeriesPicker';
import { Failure, Waiting } from '../common/states';
import { LearningCharts } from './LearningCharts';
import { LearntList } from './LearntList';
import { Stat } from './Stat';
import { Versions } from './Versions';

export function LearningView() {
  const { api, session } = useApp();
  const [chosen, setChosen] = useState<string>();
  const { name } = useMonitor(chosen);
  const query = useQuery({ queryKey: ['progress', name], queryFn: () => api.progress(name) });
  const update = useAction(api.update);
  const progress = query.data;
  const due = Boolean(progress?.pending || progress?.undone);
  return (
    <Body>
      <Stack>
        <MonitorPicker value={name} onChange={setChosen} />
        {session.can_review && (
          <Button
            variant="secondary"
            icon="sync"
            disabled={update.isPending || !due}
            tooltip={due ? undefined : 'There are no new verdicts to learn from'}
            onClick={() => update.mutate(name)}
          >
            {update.isPending ? 'Updating…' : 'Update now'}
          </Button>
        )}
      </Stack>
      <Failure title="The update failed" error={update.error} />
      {progress ? (
        <>
          <Stats progress={progress} />
          <LearntList key={name} monitor={name} />
          <LearningCharts progress={progress} />
          <Versions monitor={name} versions={progress.versions} />
        </>
      ) : (
        <Waiting query={query} what="what was learnt" />
      )}
    </Body>
  );
}

function Stats({ progress }: { progress: Progress }) {
  const { timeZone } = useApp();
  const { precision, reviewed_alerts, misses_found, pending, next_update, versions } = progress;
  const current = versions.find(({ current }) => current);
  return (
    <Columns least={140}>
      <Stat
        label="Precision"
        value={precision === null ? '–' : formatShare(precision)}
        note={
          precision === null
            ? 'Review alerts to see it'
            : `${count(reviewed_alerts, 'alert')} reviewed in 30 days`
        }
      />
      <Stat label="Misses found" value={misses_found} note="Real, with no alert, in 30 days" />
      <Stat
        label="New verdicts"
        value={pending}
        note={
          next_update === null ? 'For the next update' : `Next update ${formatMoment(next_update, timeZone)}`
        }
      />
      <Stat
        label="Model version"
        value={current?.number ?? '–'}
        note={current ? `Made ${formatMoment(current.at, timeZone)}` : ''}
      />
    </Columns>
  );
}
