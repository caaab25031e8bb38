import { createTheme, ThemeContext } from '@grafana/data';
import { ErrorBoundaryAlert, GlobalStyles, PortalContainer } from '@grafana/ui';
import { createRoot } from 'react-dom/client';

import { createApi } from '../api/client';
import { ApiError } from '../api/error';
import { App } from '../app/App';
import { Frame } from './Frame';

const TOKEN = 'kpiloop.token';

/** The token comes in the fragment, which no server logs. Out of the address bar, it is not shared. */
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given) {
    sessionStorage.setItem(TOKEN, given);
    history.replaceState(null, '', location.pathname + location.search);
  }
}

const api = createApi(async ({ method, path, body, signal }) => {
  const reply = await fetch(`v1/${path}`, {
    method,
    signal,
    headers: {
      Authorization: `Bearer ${sessionStorage.getItem(TOKEN) ?? ''}`,
      ...(body && { 'Content-Type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
  });
  if (!reply.ok) {
    throw new ApiError(reply.status, await reply.json().catch(() => null));
  }
  return reply.json();
});

const advise = ({ unreachable }: ApiError) =>
  unreachable
    ? 'Start kpiloop again in your terminal. This page reconnects by itself.'
    : 'Open the whole link that kpiloop printed when it started, with the part after #.';

const query = new URLSearchParams(location.search);
const prefersLight = matchMedia('(prefers-color-scheme: light)');
const root = createRoot(document.getElementById('root') as HTMLElement);

function render() {
  const light = query.has('theme') ? query.get('theme') === 'light' : prefersLight.matches;
  root.render(
    <ThemeContext.Provider value={createTheme({ colors: { mode: light ? 'light' : 'dark' } })}>
      <GlobalStyles />
      <Frame>
        <ErrorBoundaryAlert title="The page failed. Reload it: no verdict is lost.">
          <App
            api={api}
            advise={advise}
            timeZone="browser"
            incident={Number(query.get('incident')) || undefined}
          />
        </ErrorBoundaryAlert>
      </Frame>
      <PortalContainer />
    </ThemeContext.Provider>,
  );
}

takeToken();
addEventListener('hashchange', takeToken);
prefersLight.addEventListener('change', render);
render();
