import { MINUTE, SECOND } from '../common/time';
import { ApiError } from './error';
import type { paths } from './schema';
import type { Opinion, QueueFilter, Series, Span } from './types';

export type Transport = (request: {
  method: 'GET' | 'POST';
  path: string;
  headers: Record<string, string>;
  body?: object;
  signal: AbortSignal;
}) => Promise<unknown>;

type Json<T> = T extends { content: { 'application/json': infer Body } } ? Body : never;
type Reply<Operation> = Operation extends { responses: { 200: infer Ok } } ? Json<Ok> : unknown;
type Query<Operation> = Operation extends { parameters: { query?: infer Given } } ? Given : never;
type Body<Operation> = Operation extends { requestBody?: infer Given } ? Json<Given> : never;

export type Api = ReturnType<typeof createApi>;

const POINTS = 1000;
const TIMEOUT = 30 * SECOND;
const UPDATE_TIMEOUT = 5 * MINUTE;

/** With a store, a backend that has another refuses every request: the ids there mean other incidents. */
export function createApi(transport: Transport, store?: string, onShutOut?: () => void) {
  const headers: Record<string, string> = store ? { 'X-Kpiloop-Store': store } : {};

  async function send(method: 'GET' | 'POST', path: string, body?: object, timeout = TIMEOUT) {
    const signal = AbortSignal.timeout(timeout);
    const reply = await transport({ method, path: path.slice('/v1/'.length), headers, body, signal }).catch(
      (cause) => {
        const error = ApiError.from(cause);
        if (error.shutOut) {
          onShutOut?.();
        }
        throw error;
      },
    );
    if (typeof reply !== 'object') {
      // A login page in the backend's place must not pass for "saved".
      throw new ApiError(401, { message: 'The reply was not from kpiloop. Sign in again' });
    }
    return reply;
  }

  const fill = (path: string, id?: number) => path.replace(/\{\w+\}/, String(id));

  function get<Path extends keyof paths>(path: Path, query?: Query<paths[Path]['get']>, id?: number) {
    const pairs = Object.entries(query ?? {}).flatMap(([key, given]) =>
      [given ?? []].flat().map((value) => [key, String(value)]),
    );
    const search = pairs.length ? `?${new URLSearchParams(pairs)}` : '';
    return send('GET', fill(path, id) + search) as Promise<Reply<paths[Path]['get']>>;
  }

  function post<Path extends keyof paths>(
    path: Path,
    { body, id, timeout }: { body?: Body<paths[Path]['post']>; id?: number; timeout?: number },
  ) {
    return send('POST', fill(path, id), body ?? {}, timeout) as Promise<Reply<paths[Path]['post']>>;
  }

  return {
    session: () => get('/v1/session'),
    queue: (filter: QueueFilter) => get('/v1/queue', filter),
    incident: (id: number) => get('/v1/incidents/{number}', undefined, id),
    diagnosis: (id: number, anomaly: number, span: Span) =>
      get('/v1/incidents/{number}/diagnosis', { anomaly, ...span }, id),
    like: async (id: number) => (await get('/v1/incidents/{number}/like', undefined, id)).items,
    addNote: (id: number, text: string) => post('/v1/incidents/{number}/notes', { id, body: { text } }),
    removeNote: (id: number) => post('/v1/notes/{number}/remove', { id }),
    summary: (monitor: string, span: Span) => get('/v1/summary', { monitor, ...span }),
    chart: (series: Series, span?: Span) => get('/v1/chart', { ...series, ...span, points: POINTS }),
    entities: async (monitor: string, search: string) =>
      (await get('/v1/entities', { monitor, search, in_tags: true })).entities,
    rationale: (monitor: string, text: string) => get('/v1/rationale', { monitor, text }),
    judge: (verdicts: Opinion[], queue?: QueueFilter) => post('/v1/verdicts', { body: { verdicts, queue } }),
    undo: (id: number) => post('/v1/verdicts/{number}/undo', { id }),
    progress: (monitor: string) => get('/v1/progress', { monitor }),
    learnt: async (monitor: string) => (await get('/v1/learnt', { monitor })).items,
    update: (monitor: string) => post('/v1/updates', { body: { monitor }, timeout: UPDATE_TIMEOUT }),
    rollback: (monitor: string, version: number) => post('/v1/rollback', { body: { monitor, version } }),
    status: () => get('/v1/status'),
    works: async () => (await get('/v1/works')).works,
    plan: (body: Body<paths['/v1/works']['post']>) => post('/v1/works', { body }),
    cancel: (id: number) => post('/v1/works/{number}/cancel', { id }),
    unclearTags: async () => (await get('/v1/doubts')).doubts,
    answerTag: (id: number, verdict: Opinion | null) =>
      post('/v1/doubts/{number}', { id, body: { verdict } }),
    advance: () => post('/v1/advance', { timeout: UPDATE_TIMEOUT }),
  };
}
