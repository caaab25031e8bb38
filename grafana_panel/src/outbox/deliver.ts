import type { Api } from '../api/client';
import { cache } from '../api/queries';
import type { Chart, Session } from '../api/types';
import { type Batch, Outbox } from './outbox';

const outboxes = new Map<string, Outbox>();

/** One for each user and store, so that no verdict is sent in another's name or to another backend. */
export function outboxOf(api: Api, { store, login }: Session): Outbox {
  const prefix = `kpiloop.outbox/${store}/${encodeURIComponent(login)}/`;
  const outbox = outboxes.get(prefix) ?? new Outbox(localStorage, prefix, (batch) => deliver(api, batch));
  outboxes.set(prefix, outbox);
  return outbox;
}

async function deliver(api: Api, { opinions, filter, undo }: Batch) {
  // An undo sends the verdicts again too: they count once, and the reply has their ids.
  const { verdicts, queue } = await api.judge(opinions, undo ? undefined : filter);
  for (const { id, undone } of verdicts) {
    if (undo && !undone) {
      await api.undo(id);
    }
  }

  const touched = new Set([...verdicts, ...opinions].map(({ incident }) => incident));
  const redrawn = opinions.some(({ window }) => window);
  void cache.invalidateQueries({
    predicate: ({ queryKey: [kind, id], state }) =>
      kind === 'progress' ||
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
