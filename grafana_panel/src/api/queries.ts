import { QueryClient, queryOptions, useMutation } from '@tanstack/react-query';

import { MINUTE, SECOND } from '../common/time';
import type { Api } from './client';
import type { QueueFilter, Series, Span } from './types';

// The browser's idea of being offline says nothing about a backend on the same machine or network.
export const cache = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: 'always',
      retry: false,
      staleTime: 30 * SECOND,
      refetchInterval: ({ state }) => (state.error ? 3 * SECOND : MINUTE),
    },
    mutations: { networkMode: 'always' },
  },
});

export function incidentQuery(api: Api, id: number) {
  return queryOptions({ queryKey: ['incident', id], queryFn: () => api.incident(id) });
}

export function chartQuery(api: Api, series: Series, span?: Span) {
  return queryOptions({ queryKey: ['chart', series, span], queryFn: () => api.chart(series, span) });
}

export function diagnosisQuery(api: Api, incident: number, anomaly: number, span: Span) {
  return queryOptions({
    queryKey: ['diagnosis', incident, anomaly, span],
    queryFn: () => api.diagnosis(incident, anomaly, span),
  });
}

export function entitiesQuery(api: Api, monitor: string, search: string) {
  return queryOptions({
    queryKey: ['entities', monitor, search],
    queryFn: () => api.entities(monitor, search),
  });
}

export function queueQuery(api: Api, filter: QueueFilter) {
  return queryOptions({ queryKey: ['queue', filter], queryFn: () => api.queue(filter) });
}

export function statusQuery(api: Api) {
  return queryOptions({ queryKey: ['status'], queryFn: api.status });
}

export function worksQuery(api: Api) {
  return queryOptions({ queryKey: ['works'], queryFn: api.works });
}

/** A request after which anything on screen may be out of date. */
export function useAction<Given = void, Reply = unknown>(request: (given: Given) => Promise<Reply>) {
  return useMutation({
    mutationFn: request,
    onSuccess: () => {
      cache.removeQueries({ type: 'inactive' });
      return cache.invalidateQueries();
    },
  });
}
