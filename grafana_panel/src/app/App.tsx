import { css } from '@emotion/css';
import { Button } from '@grafana/ui';
import { QueryClientProvider, useQuery } from '@tanstack/react-query';
import { useEffect, useMemo } from 'react';

import { createApi, type Transport } from '../api/client';
import { ApiError } from '../api/error';
import { cache } from '../api/queries';
import type { Session } from '../api/types';
import { zoneName } from '../common/format';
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

const SESSION = { queryKey: ['session'] };

async function connect(transport: Transport): Promise<Session> {
  const session = await createApi(transport).session();
  if (session.store !== cache.getQueryData<Session>(SESSION.queryKey)?.store) {
    cache.removeQueries({ predicate: ({ queryKey: [kind] }) => kind !== 'session' });
  }
  return session;
}

function Connected(host: Host & Pick<AppState, 'root' | 'size'>) {
  const { transport } = host;
  const { data: session, error, refetch } = useQuery({ ...SESSION, queryFn: () => connect(transport) });
  const api = useMemo(
    () =>
      createApi(transport, session?.store, () => cache.invalidateQueries(SESSION, { cancelRefetch: false })),
    [transport, session?.store],
  );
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
      key={session.store}
      value={{
        ...host,
        api,
        session,
        timeZone: zoneName(host.timeZone),
        monitors: [first, ...rest],
        outbox: outboxOf(api, session),
      }}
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
