import { useCallback, useState } from 'react';

import type { Item } from '../api/types';
import { type ListName, useAddress } from '../app/address';
import { useApp } from '../app/context';
import type { Batch, Draft } from '../outbox/outbox';
import { usePending } from '../outbox/OutboxStrip';
import { usePreload } from './preload';
import { PAGE, useFilter, useList } from './useList';
import { useRationales } from './useRationales';

export type Review = ReturnType<typeof useReview>;

/** The open incident stays open while the list is ranked anew. The next is whichever then takes its slot. */
interface Place {
  id?: number;
  slot?: number;
  /** The reviewer came back to add a rationale. */
  explain?: boolean;
}

/** Whether a verdict takes its incident off a list. */
function leaves(view: ListName, { kind, members }: Draft): boolean {
  return (
    !members?.length && (view === 'open' ? kind === 'dismissed' : view === 'queue' || view === 'held_back')
  );
}

/** The list on screen, the reviewer's place in it, and what they have done. */
export function useReview(view: ListName) {
  const { outbox } = useApp();
  const [{ incident: linked }] = useAddress();
  const wanted = useFilter(view);
  const [offset, setOffset] = useState(0);
  const [place, setPlace] = useState<Place>({ id: linked, slot: 0 });
  const [ticked, setTicked] = useState<number[]>([]);
  const [offered, setOffered] = useState<Item[]>();
  const [browsing, browse] = useState(false);
  const [given, setGiven] = useState<Batch[]>([]);
  const rationales = useRationales();
  const done = given.filter(({ id }) => !outbox.withdrawn.has(id));

  function turnTo(offset: number, id?: number) {
    setOffset(offset);
    setPlace({ id, slot: 0 });
    setTicked([]);
    setOffered(undefined);
  }
  const [shown, setShown] = useState({ name: wanted.name, linked });
  const stale = shown.name !== wanted.name || shown.linked !== linked;
  if (stale) {
    setShown({ name: wanted.name, linked });
    if (shown.name !== wanted.name || linked) {
      turnTo(0, linked === shown.linked ? undefined : linked);
    }
  }

  const { filter, query } = useList(wanted.filter, wanted.name, offset);
  const pending = usePending();
  const leaving = pending
    .flatMap(({ refused, undo, opinions }) => (refused || undo ? [] : opinions))
    .filter((opinion) => leaves(view, opinion))
    .map(({ incident }) => incident);
  const listed = offered ?? query.data?.items ?? [];
  const items = listed.filter(({ id }) => !leaving.includes(id));
  const index = items.findIndex(({ id }) => id === place.id);
  if (!stale && place.id === undefined && items[0]) {
    setPlace({ id: items[0].id, slot: 0 });
  } else if (place.slot === undefined) {
    setPlace({ ...place, slot: Math.max(index, 0) });
  } else if (offset > 0 && query.data && !listed.length) {
    setOffset(offset - PAGE);
  }

  function after(judged: unknown[]): Item[] {
    const rest = (query.data?.items ?? []).filter(({ id }) => !judged.includes(id) && !leaving.includes(id));
    const reranked = view === 'queue' || view === 'held_back' || index < 0;
    return rest.slice(Math.min(reranked ? (place.slot ?? 0) : index, rest.length - 1));
  }
  usePreload(after([place.id]).slice(0, 2));

  /** Gives the reason if a verdict's times were refused. The form then stays as it was typed. */
  async function give(label: string, drafts: Draft[], typedFor?: number): Promise<string | undefined> {
    const judged = drafts.map(({ incident }) => incident);
    const rationale = rationales.of(typedFor).trim();
    const next = after([place.id, ...judged])[0]?.id;
    const batch = outbox.add(
      label,
      drafts.map((draft) => ({ ...draft, rationale })),
      filter,
    );
    const fault = drafts.some(({ window }) => window) ? await outbox.faultOf(batch) : undefined;
    if (fault) {
      return fault;
    }
    // A new verdict on an incident takes the place of one that was refused.
    pending
      .filter(
        ({ refused, opinions }) =>
          refused && opinions.every(({ incident }) => incident && judged.includes(incident)),
      )
      .forEach((old) => outbox.undo(old));
    setGiven((old) => [...old, batch]);
    rationales.set(typedFor);
    setTicked([]);
    setOffered(undefined);
    browse(browsing && !offered);
    if (
      offered ||
      drafts.some(({ incident, members }) => incident && incident === place.id && !members?.length)
    ) {
      setPlace({ id: next, slot: place.slot });
    }
    return undefined;
  }

  return {
    view,
    offset,
    query,
    items,
    index,
    total: (query.data?.total ?? 0) - (listed.length - items.length),
    filtered: wanted,
    place,
    rationales,
    last: done.at(-1),
    /** Only what can be seen is judged. */
    selected: items.filter(({ id }) => ticked.includes(id)),
    select: setTicked,
    offering: offered !== undefined,
    /** A narrow view shows the list, and not the incident. */
    browsing,
    browse,
    turnTo,
    open: useCallback((id: number) => setPlace({ id }), []),
    explain: (id: number) => setPlace({ ...place, id, explain: true }),
    /** Shows these in place of the list, ticked for one verdict. */
    offer(some: Item[]) {
      setOffered(some);
      browse(true);
      setTicked(some.map(({ id }) => id));
      setPlace({ ...place, id: some[0]?.id });
    },
    deselect: () => (offered ? turnTo(offset) : setTicked([])),
    restart() {
      turnTo(0);
      setGiven([]);
    },
    add: (label: string, draft: Draft) => give(label, [draft]),
    /** Each verdict says what its author saw: the members, and the verdict that it replaces. */
    judge: (label: string, judged: Item[], draft: Draft) =>
      give(
        label,
        judged.map(({ id, member_ids, verdict }) => ({
          ...draft,
          incident: id,
          shown: member_ids,
          replaces: [...(verdict ? [verdict.key] : []), ...outbox.keysFor(id).slice(-20)],
        })),
        place.id,
      ),
    undo() {
      const last = done.at(-1);
      if (last) {
        const { incident, rationale } = last.opinions[0] ?? {};
        outbox.undo(last);
        rationales.set(incident, rationale);
        setPlace({ id: incident ?? place.id, slot: place.slot });
      }
    },
  };
}
