import { createTheme, ThemeContext } from '@grafana/data';
import { ErrorBoundaryAlert, GlobalStyles, PortalContainer } from '@grafana/ui';
import { useState } from 'react';
import { createRoot } from 'react-dom/client';

import type { Transport } from '../api/client';
import { ApiError } from '../api/error';
import { App } from '../app/App';
import { Frame } from './Frame';

const TOKEN = 'kpiloop.token';

/** The token comes in the fragment, which no server logs. Out of the address bar, it is not shared. */
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (given) {
    // This tab keeps its own token. A new tab, opened from a link to an incident, takes the latest.
    sessionStorage.setItem(TOKEN, given);
    localStorage.setItem(TOKEN, given);
    history.replaceState(null, '', location.pathname + location.search);
  }
}

const transport: Transport = async ({ method, path, headers, body, signal }) => {
  const reply = await fetch(`v1/${path}`, {
    method,
    signal,
    headers: {
      ...headers,
      Authorization: `Bearer ${sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN) ?? ''}`,
      ...(body && { 'Content-Type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
  });
  if (!reply.ok) {
    throw new ApiError(reply.status, await reply.json().catch(() => null));
  }
  return reply.json();
};

const advise = ({ unreachable }: ApiError) =>
  unreachable
    ? 'Start kpiloop again in your terminal. This page then reconnects.'
    : 'Open the whole link that kpiloop printed when it started, with the part after #.';

function Page() {
  const [address, setAddress] = useState(new URLSearchParams(location.search));
  function navigate(changes: Record<string, string[]>) {
    const url = new URL(location.href);
    for (const [key, values] of Object.entries(changes)) {
      url.searchParams.delete(key);
      values.forEach((value) => url.searchParams.append(key, value));
    }
    history.replaceState(null, '', url);
    setAddress(url.searchParams);
  }
  const page = location.origin + location.pathname;
  return <App {...{ transport, advise, address, navigate, page }} timeZone="browser" />;
}

const theme = new URLSearchParams(location.search).get('theme');
const prefersLight = matchMedia('(prefers-color-scheme: light)');
const root = createRoot(document.getElementById('root') as HTMLElement);

function render() {
  const light = theme ? theme === 'light' : prefersLight.matches;
  root.render(
    <ThemeContext.Provider value={createTheme({ colors: { mode: light ? 'light' : 'dark' } })}>
      <GlobalStyles />
      <Frame>
        <ErrorBoundaryAlert title="The page failed. Reload it: no verdict is lost.">
          <Page />
        </ErrorBoundaryAlert>
      </Frame>
      <PortalContainer />
    </ThemeContext.Provider>,
  );
}

takeToken();
// Another link in this tab may be for other data.
addEventListener('hashchange', () => location.reload());
prefersLight.addEventListener('change', render);
render();
