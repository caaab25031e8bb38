import { createContext, type RefObject, useContext } from 'react';

import type { Api, Transport } from '../api/client';
import type { ApiError } from '../api/error';
import type { Monitor, Session, Span } from '../api/types';
import type { Outbox } from '../outbox/outbox';

/** All that differs between the panel, the app's page and the backend's page. */
export interface Host {
  transport: Transport;
  /** What to do when the backend is down or refuses to talk. */
  advise: (error: ApiError) => string;
  timeZone: string;
  /** The part of the URL's query that is ours. */
  address: URLSearchParams;
  /** Sets these keys of the address. One with no values is removed. */
  navigate: (changes: Record<string, string[]>) => void;
  /** Where a link to an incident leads, without its query. */
  page: string;
  /** The view to start on, unless the address names one. */
  home?: string;
  /** It shares the page and the keyboard with other panels. */
  embedded?: boolean;
  /** The dashboard's time range. Its name stays the same while "Last 6 hours" moves on. */
  range?: Span & { name: string };
  /** The values chosen in the dashboard's variable for this tag, for `kpi` or for `monitor`. */
  chosen?: (name: string) => string[];
  /** Rises with each refresh of the dashboard. */
  refreshes?: number;
}

export interface AppState extends Host {
  api: Api;
  session: Session;
  /** Those that the dashboard asks for. Never empty. */
  monitors: [Monitor, ...Monitor[]];
  outbox: Outbox;
  root: RefObject<HTMLElement>;
  size: { width: number; height: number };
}

export const AppContext = createContext<AppState | null>(null);

export function useApp(): AppState {
  return useContext(AppContext) as AppState;
}

/** In a narrow view, the list and the incident take turns. A low one, such as a quarter of a laptop, is denser. */
export function useRoom() {
  const { width, height } = useApp().size;
  return { narrow: width < 860, low: height < 420 };
}

export function useMonitor(name: string | null | undefined): Monitor {
  const { session, monitors } = useApp();
  return session.monitors.find((monitor) => monitor.name === name) ?? monitors[0];
}
