import { QueryClient, queryOptions, useMutation } from '@tanstack/react-query';

import { MINUTE, SECOND } from '../common/time';
import type { Api } from './client';
import type { Series, Span } from './types';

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
