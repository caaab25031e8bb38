import { ApiError } from '../api/error';
import type { Opinion, QueueFilter } from '../api/types';

export type Draft = Omit<Opinion, 'key'>;

/** The verdicts of one action. They are saved together or not at all. */
export interface Batch {
  id: string;
  at: number;
  label: string;
  opinions: Opinion[];
  /** The list that was on screen: the reply brings it up to date. */
  filter?: QueueFilter;
  undo?: boolean;
  /** Why the last attempt failed. */
  problem?: string;
  /** The status of a refusal. Sending it again would not help, so it waits for the user. */
  refused?: number;
  /** An attempt got no clear answer, so the backend may have stored it. */
  uncertain?: boolean;
}

type BrowserStorage = Pick<Storage, 'length' | 'key' | 'getItem' | 'setItem' | 'removeItem'>;

const RETRY_AFTER = 3000;

/**
 * Keeps verdicts in the browser until the backend has them, and sends them in order.
 * Every opinion has a key that counts once, so it is always safe to send one again.
 */
export class Outbox {
  /** The ids of batches that were undone or dropped. */
  readonly withdrawn = new Set<string>();
  private batches: Batch[];
  private given: Opinion[];
  private listeners = new Set<() => void>();
  private sending = false;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(
    private storage: BrowserStorage,
    private prefix: string,
    private deliver: (batch: Batch) => Promise<void>,
  ) {
    // One entry for each batch, so that two tabs never write over each other's.
    // The page may have closed while one was on its way.
    this.batches = Array.from({ length: storage.length }, (_, index) => storage.key(index) ?? '')
      .filter((key) => key.startsWith(prefix))
      .map((key): Batch => JSON.parse(storage.getItem(key) as string))
      .map((batch) => ({ ...batch, uncertain: batch.uncertain || !batch.refused }))
      .sort((one, other) => one.at - other.at);
    this.given = this.batches.flatMap(({ opinions }) => opinions);
  }

  pending = (): Batch[] => this.batches;

  subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  add(label: string, opinions: Draft[], filter?: QueueFilter): Batch {
    const id = randomId();
    const keyed = opinions.map((opinion, index) => ({ ...opinion, key: `${id}-${index}` }));
    const batch = { id, at: Date.now(), label, opinions: keyed, filter };
    this.given.push(...keyed);
    this.put(batch);
    void this.flush();
    return batch;
  }

  /** The keys of the verdicts that this page gave on an incident. */
  keysFor(incident: number): string[] {
    return this.given.filter((opinion) => opinion.incident === incident).map(({ key }) => key);
  }

  /** Waits for the backend's answer. If it finds fault with a batch, that leaves, and this gives the reason. */
  async faultOf({ id }: Batch): Promise<string | undefined> {
    const find = () => this.batches.find((batch) => batch.id === id);
    const answered = () =>
      !find() || find()?.refused || this.batches.some(({ uncertain, refused }) => uncertain && !refused);
    while (!answered()) {
      await new Promise<void>((resolve) => {
        const stop = this.subscribe(() => resolve(stop()));
      });
    }
    const batch = find();
    if (batch?.refused === 400) {
      this.drop(batch);
      return batch.problem;
    }
    return undefined;
  }

  /** A failed request may have been stored all the same, so only one that surely was not is simply dropped. */
  undo(batch: Batch) {
    const waiting = this.batches.find(({ id }) => id === batch.id);
    this.withdrawn.add(batch.id);
    if (waiting?.refused && !waiting.uncertain) {
      this.remove(batch);
    } else {
      this.retry({ ...batch, ...waiting, undo: true });
    }
  }

  retry(batch: Batch) {
    this.put({ ...batch, refused: undefined });
    void this.flush();
  }

  /** Send it even though it replaces a verdict that its author has not seen. */
  overrule(batch: Batch) {
    this.retry({
      ...batch,
      opinions: batch.opinions.map((opinion) => ({ ...opinion, replaces: undefined })),
    });
  }

  /** Send all that waits. The token or the user's role may be right now. */
  resume() {
    this.batches.filter(({ refused }) => refused === 403).forEach((batch) => this.retry(batch));
    return this.flush();
  }

  /** Stop trying, whatever the backend has. */
  drop(batch: Batch) {
    this.withdrawn.add(batch.id);
    this.remove(batch);
  }

  async flush() {
    if (this.sending) {
      return;
    }
    this.sending = true;
    clearTimeout(this.timer);
    for (let batch; (batch = this.batches.find(({ refused }) => !refused));) {
      const error = await this.deliver(batch).then(() => null, ApiError.from);
      if (!this.batches.includes(batch)) {
        continue; // undone or dropped on its way
      }
      if (!error) {
        this.remove(batch);
        continue;
      }
      this.put({
        ...batch,
        problem: error.message,
        refused: error.temporary ? undefined : error.status,
        uncertain: batch.uncertain || error.temporary,
      });
      if (error.temporary) {
        this.timer = setTimeout(() => this.flush(), RETRY_AFTER);
        break;
      }
    }
    this.sending = false;
  }

  private put(batch: Batch) {
    const known = this.batches.some(({ id }) => id === batch.id);
    this.publish(
      known ? this.batches.map((old) => (old.id === batch.id ? batch : old)) : [...this.batches, batch],
    );
    try {
      this.storage.setItem(this.prefix + batch.id, JSON.stringify(batch));
    } catch (error) {
      console.warn(
        'kpiloop: browser storage is full, so unsent verdicts last only while this tab is open',
        error,
      );
    }
  }

  private remove({ id }: Batch) {
    this.storage.removeItem(this.prefix + id);
    this.publish(this.batches.filter((batch) => batch.id !== id));
  }

  private publish(batches: Batch[]) {
    this.batches = batches;
    this.listeners.forEach((listener) => listener());
  }
}

/** crypto.randomUUID is missing where Grafana is served over plain HTTP. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join('');
}
