import { useQuery } from '@tanstack/react-query';
import { useCallback, useState } from 'react';

import type { Item, QueueFilter } from '../api/types';
import { type AppState, useApp } from '../app/context';
import type { Batch, Draft } from '../outbox/outbox';
import { usePending } from '../outbox/OutboxStrip';
import { usePreload } from './preload';

export const PAGE = 50;

export type ListName = NonNullable<QueueFilter['view']>;
export type Review = ReturnType<typeof useReview>;

/** The open incident stays open while the list is ranked anew. The next is whichever then takes its slot. */
interface Place {
  id?: number;
  slot?: number;
  explain?: boolean;
}

/** The list on screen, the reviewer's place in it, and what they have done. */
export function useReview() {
  const app = useApp();
  const { api, outbox, range } = app;
  const [{ view, offset, only }, setList] = useState({ view: 'queue' as ListName, offset: 0, only: '' });
  const [place, setPlace] = useState<Place>({ id: app.incident, slot: 0 });
  const [given, setGiven] = useState<Batch[]>([]);
  const done = given.filter(({ id }) => !outbox.discarded.has(id));

  function show(list: { view?: ListName; offset?: number; only?: string }) {
    setList({ view, only, offset: 0, ...list });
    setPlace({ slot: 0 });
  }

  const scope = scopeOf(app, only);
  const asked = JSON.stringify([scope, range?.name]);
  const [lastAsked, setLastAsked] = useState(asked);
  if (asked !== lastAsked) {
    setLastAsked(asked);
    show({});
  }

  const filter: QueueFilter = { ...scope, view, offset, limit: PAGE, start: range?.start, end: range?.end };
  const query = useQuery({
    queryKey: ['queue', filter],
    queryFn: () => api.queue(filter),
    meta: { list: [asked, view, offset].join() },
    placeholderData: (old, previous) =>
      previous?.meta?.list === [asked, view, offset].join() ? old : undefined,
  });

  const leaving = usePending()
    .filter(({ refused, undo }) => !refused && !undo && view !== 'reviewed')
    .flatMap(({ opinions }) =>
      opinions.filter(({ members }) => !members?.length).map(({ incident }) => incident),
    );
  const listed = query.data?.items ?? [];
  const items = listed.filter(({ id }) => !leaving.includes(id));
  const index = Math.max(
    items.findIndex(({ id }) => id === place.id),
    0,
  );
  if (asked === lastAsked && place.id === undefined && items[0]) {
    setPlace({ id: items[0].id, slot: 0 });
  } else if (place.slot === undefined) {
    setPlace({ ...place, slot: index });
  } else if (offset > 0 && query.data && !listed.length) {
    setList({ view, only, offset: offset - PAGE });
  }

  function after(judged: unknown[]): Item[] {
    const rest = items.filter(({ id }) => !judged.includes(id));
    return rest.slice(Math.min(view === 'reviewed' ? index : (place.slot ?? index), rest.length - 1));
  }
  usePreload(after([place.id]).slice(0, 2));

  function give(label: string, drafts: Draft[]) {
    setGiven([...done, outbox.add(label, drafts, filter)]);
  }

  return {
    view,
    offset,
    only,
    query,
    items,
    total: (query.data?.total ?? 0) - (listed.length - items.length),
    filtered: Boolean(range || scope.tag.length || scope.variable.length),
    place,
    last: done.at(-1),
    show,
    open: useCallback((id: number) => setPlace({ id }), []),
    explain: (id: number) => setPlace({ ...place, id, explain: true }),
    restart() {
      show({});
      setGiven([]);
    },
    give,
    giveAndMoveOn(label: string, drafts: Draft[]) {
      give(label, drafts);
      setPlace({ id: after([place.id, ...drafts.map(({ incident }) => incident)])[0]?.id, slot: place.slot });
    },
    undo() {
      const last = done.at(-1);
      if (last) {
        outbox.undo(last);
        setGiven(done.slice(0, -1));
        setPlace({ id: last.opinions[0]?.incident ?? place.id, slot: place.slot });
      }
    },
  };
}

/** Dashboard variables narrow the list if they are named `kpi`, or like one of the entities' tags. */
function scopeOf({ monitors, session, chosen = () => [] }: AppState, only: string) {
  const shown = monitors.filter(({ name }) => !only || name === only);
  const keys = [...new Set(shown.flatMap(({ tags }) => tags))];
  return {
    monitor: shown.length === session.monitors.length ? [] : shown.map(({ name }) => name),
    tag: keys.flatMap((key) => chosen(key).map((value) => `${key}:${value}`)),
    variable: chosen('kpi'),
  };
}
