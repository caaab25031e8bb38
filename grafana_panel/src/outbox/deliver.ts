import type { Api } from '../api/client';
import type { ApiError } from '../api/error';
import { cache } from '../api/queries';
import type { Chart, Session } from '../api/types';
import { type Batch, Outbox } from './outbox';

const PREFIX = 'kpiloop.outbox/';
const outboxes = new Map<string, Outbox>();

/** One for each user and store, so that no verdict is sent in another's name or to another backend. */
export function outboxOf(api: Api, { store, login }: Session): Outbox {
  const prefix = `${PREFIX}${store}/${encodeURIComponent(login)}/`;
  const outbox = outboxes.get(prefix) ?? new Outbox(localStorage, prefix, (batch) => deliver(api, batch));
  outboxes.set(prefix, outbox);
  return outbox;
}

/** The storage keys of this user's verdicts that wait for another store. */
export function waitingElsewhere({ store, login }: Session): string[] {
  return Object.keys(localStorage).filter((key) => {
    const [, itsStore, itsLogin] = key.split('/');
    return key.startsWith(PREFIX) && itsStore !== store && itsLogin === encodeURIComponent(login);
  });
}

async function deliver(api: Api, { opinions, filter, undo }: Batch) {
  // An undo sends the verdicts again too: they count once, and the reply has their ids.
  const { verdicts, queue } = await api
    .judge(opinions, undo ? undefined : filter)
    .catch((error: ApiError) => {
      if (error.status === 409) {
        void cache.invalidateQueries(); // to show the newer verdict
      }
      // The backend never refuses a verdict that it has, so there is nothing to undo.
      if (undo && [400, 404, 409].includes(error.status)) {
        return { verdicts: [], queue: null };
      }
      throw error;
    });
  for (const { id, undone } of verdicts) {
    if (undo && !undone) {
      await api.undo(id);
    }
  }

  const touched = new Set([...verdicts, ...opinions].map(({ incident }) => incident));
  const redrawn = opinions.some(({ window }) => window);
  void cache.invalidateQueries({
    predicate: ({ queryKey: [kind, id], state }) =>
      ['progress', 'summary', 'learnt', 'like'].includes(kind as string) ||
      (kind === 'incident' && touched.has(id as number)) ||
      (kind === 'chart' &&
        (redrawn ||
          !!(state.data as Chart | undefined)?.regions.some(({ incident }) => touched.has(incident)))),
  });

  // The batch hides its items until it leaves the outbox, so every list must be fresh by then.
  await cache.cancelQueries({ queryKey: ['queue'] });
  cache.removeQueries({ queryKey: ['queue'], type: 'inactive' });
  await cache.invalidateQueries({ queryKey: ['queue'], refetchType: 'none' });
  if (queue) {
    cache.setQueryData(['queue', filter], queue);
  }
  await cache.refetchQueries({ queryKey: ['queue'], stale: true });
}
