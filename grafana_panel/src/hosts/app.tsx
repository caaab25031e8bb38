import { css } from '@emotion/css';
import { AppPlugin, getTimeZone, PageLayoutType } from '@grafana/data';
import { locationService, PluginPage } from '@grafana/runtime';
import { useEffect, useState } from 'react';

import { App } from '../app/App';
import { Frame } from './Frame';
import { throughGrafana } from './proxy';

function AppPage() {
  const [search, setSearch] = useState(locationService.getLocation().search);
  useEffect(
    () => locationService.getHistory().listen(() => setSearch(locationService.getLocation().search)),
    [],
  );
  const incident = Number(new URLSearchParams(search).get('incident')) || undefined;

  return (
    <PluginPage layout={PageLayoutType.Custom}>
      <div className={fill}>
        <Frame>
          <App key={incident} {...throughGrafana} timeZone={getTimeZone()} incident={incident} />
        </Frame>
      </div>
    </PluginPage>
  );
}

const fill = css({ position: 'relative', flex: 1, minHeight: 480 });

export const plugin = new AppPlugin().setRootPage(AppPage);
