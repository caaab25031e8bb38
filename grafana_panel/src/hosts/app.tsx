import { css } from '@emotion/css';
import { AppPlugin, getTimeZone, PageLayoutType } from '@grafana/data';
import { PluginPage } from '@grafana/runtime';

import { App } from '../app/App';
import { useGrafanaAddress } from './address';
import { Frame } from './Frame';
import { throughGrafana } from './proxy';

function AppPage() {
  const address = useGrafanaAddress();
  return (
    <PluginPage layout={PageLayoutType.Custom}>
      <div className={fill}>
        <Frame>
          <App {...throughGrafana} {...address} timeZone={getTimeZone()} />
        </Frame>
      </div>
    </PluginPage>
  );
}

const fill = css({ position: 'relative', flex: 1, minHeight: 480 });

export const plugin = new AppPlugin().setRootPage(AppPage);
