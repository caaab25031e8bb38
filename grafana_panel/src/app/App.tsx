import { css } from '@emotion/css';
import { Button } from '@grafana/ui';
import { QueryClientProvider, useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';

import { ApiError } from '../api/error';
import { cache } from '../api/queries';
import { Loading, Notice } from '../common/states';
import { useSize } from '../common/useSize';
import { outboxOf } from '../outbox/deliver';
import { AppContext, type AppState, type Host } from './context';
import { Shell } from './Shell';

export function App(host: Host) {
  const [ref, size] = useSize();
  useEffect(() => {
    if (host.refreshes) {
      void cache.invalidateQueries(undefined, { cancelRefetch: false });
    }
  }, [host.refreshes]);

  return (
    <QueryClientProvider client={cache}>
      <div ref={ref} className={root} tabIndex={-1} data-kpiloop>
        <Connected {...host} root={ref} size={size} />
      </div>
    </QueryClientProvider>
  );
}

function Connected(host: Host & Pick<AppState, 'root' | 'size'>) {
  const { data: session, error, refetch } = useQuery({ queryKey: ['session'], queryFn: host.api.session });
  const failure = error && ApiError.from(error);

  if (!session) {
    return failure ? (
      <Notice
        icon={failure.unreachable ? 'plug' : 'lock'}
        title={failure.message}
        advice={`${host.advise(failure)} Verdicts that were not sent are kept in this browser.`}
      >
        <Button variant="secondary" onClick={() => refetch()}>
          Try again
        </Button>
      </Notice>
    ) : (
      <Loading />
    );
  }

  const wanted = host.chosen?.('monitor') ?? [];
  const [first, ...rest] = session.monitors.filter(({ name }) => !wanted.length || wanted.includes(name));
  if (!first) {
    const names = session.monitors.map(({ name }) => name).join(', ');
    return names ? (
      <Notice
        icon="search"
        title={`There is no monitor named ${wanted.join(' or ')}`}
        advice={`Set the panel's Monitor option, or the variable $monitor, to one of: ${names}.`}
      />
    ) : (
      <Notice icon="cog" title="No monitors yet" advice="Add one to kpiloop.yaml, and restart kpiloop." />
    );
  }

  return (
    <AppContext.Provider
      value={{ ...host, session, monitors: [first, ...rest], outbox: outboxOf(host.api, session) }}
    >
      <Shell failure={failure} />
    </AppContext.Provider>
  );
}

const root = css({
  display: 'flex',
  flexDirection: 'column',
  height: '100%',
  overflow: 'auto',
  '&:focus-visible': { outline: 'none', boxShadow: 'none' },
});
