import { config, getBackendSrv, isFetchError } from '@grafana/runtime';

import { ApiError } from '../api/error';
import type { Host } from '../app/context';

/** Grafana's plugin proxy adds the token and the user's identity, so the browser holds no secret. */
export const throughGrafana: Pick<Host, 'transport' | 'advise' | 'page'> = {
  page: new URL(`${config.appSubUrl}/a/kpiloop-review-app`, location.origin).href,
  transport: async ({ method, path, headers, body, signal }) => {
    try {
      return await getBackendSrv().request({
        method,
        url: `/api/plugin-proxy/kpiloop-review-app/v1/${path}`,
        headers,
        data: body,
        abortSignal: signal,
        showErrorAlert: false,
        showSuccessAlert: false,
      });
    } catch (error) {
      throw isFetchError(error) ? new ApiError(error.status, error.data) : error;
    }
  },
  advise: ({ unreachable }) =>
    unreachable
      ? 'Ask an admin to check that "kpiloop serve" is running, and that Grafana can reach it.'
      : 'Ask an admin to check that the kpiloop app is enabled, and to run "kpiloop check".',
};
