import { PanelPlugin, type PanelProps } from '@grafana/data';
import { getTemplateSrv, RefreshEvent } from '@grafana/runtime';
import { useEffect, useReducer } from 'react';

import { App } from '../app/App';
import { useGrafanaAddress } from './address';
import { throughGrafana } from './proxy';
import { chosenValues } from './variables';

interface Options {
  monitor: string;
  view: string;
}

function Panel({
  id,
  options,
  timeRange,
  timeZone,
  replaceVariables,
  eventBus,
  height,
}: PanelProps<Options>) {
  const address = useGrafanaAddress(`kpiloop-${id}-`);
  // A panel without queries learns of a refresh, or of a changed variable, only from this event.
  const [refreshes, refresh] = useReducer((count: number) => count + 1, 0);
  useEffect(() => {
    const subscription = eventBus.subscribe(RefreshEvent, refresh);
    return () => subscription.unsubscribe();
  }, [eventBus]);

  return (
    <div style={{ height }}>
      <App
        {...throughGrafana}
        {...address}
        embedded
        home={options.view}
        timeZone={timeZone}
        range={{
          start: Math.max(timeRange.from.valueOf(), 0),
          end: timeRange.to.valueOf(),
          name: JSON.stringify(timeRange.raw),
        }}
        refreshes={refreshes}
        chosen={(name) =>
          name === 'monitor' && options.monitor
            ? [options.monitor]
            : chosenValues(name, getTemplateSrv().getVariables(), replaceVariables)
        }
      />
    </div>
  );
}

export const plugin = new PanelPlugin<Options>(Panel).setNoPadding().setPanelOptions((builder) =>
  builder
    .addTextInput({
      path: 'monitor',
      name: 'Monitor',
      description: 'Leave empty to follow the variable $monitor, or to show every monitor if there is none',
      defaultValue: '',
    })
    .addRadio({
      path: 'view',
      name: 'Start on',
      defaultValue: '',
      settings: {
        options: [
          { value: '', label: 'Incidents' },
          { value: 'summary', label: 'Summary' },
        ],
      },
    }),
);
