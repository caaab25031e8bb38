import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Button, Dropdown, Menu, Tab, TabsBar, useStyles2 } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import type { PropsWithChildren } from 'react';

import { worksQuery } from '../api/queries';
import { count, zoneAt } from '../common/format';
import { Hint } from '../common/layout';
import { useAddress, type ViewName, VIEWS } from './address';
import { useApp, useRoom } from './context';

const MORE: Array<Partial<Record<ViewName, string>>> = [
  {
    held_back: 'Anomalies that raised no alert',
    reviewed: 'Incidents with a verdict',
    all: 'Search everything',
  },
  {
    summary: 'Worst cells, and week by week',
    learning: 'What your verdicts changed',
    works: 'What is muted, and until when',
    status: 'Is everything being scored?',
  },
];

interface Props {
  view: ViewName;
  open?: number;
  unclear: number;
}

/** Two tabs do for most of a shift. The other views wait in a menu. */
export function Header({ view, open, unclear, children }: PropsWithChildren<Props>) {
  const styles = useStyles2(getStyles);
  const { session, timeZone } = useApp();
  const { narrow } = useRoom();
  const [, go] = useAddress();
  const counters: Partial<Record<ViewName, number>> = { open: open || undefined, tags: unclear || undefined };
  const tabs = new Set<ViewName>(['open', 'queue', ...(unclear ? (['tags'] as const) : []), view]);

  const menu = (
    <Menu>
      {MORE.flatMap((views, index) => [
        index > 0 && <Menu.Divider key={index} />,
        ...(Object.keys(views) as ViewName[]).map((view) => (
          <Menu.Item key={view} label={VIEWS[view]} description={views[view]} onClick={() => go({ view })} />
        )),
      ])}
    </Menu>
  );
  return (
    <header className={styles.header}>
      <TabsBar hideBorder className={styles.tabs}>
        {[...tabs].map((name) => (
          <Tab
            key={name}
            label={VIEWS[name]}
            counter={counters[name]}
            active={name === view}
            onChangeTab={() => go({ view: name })}
          />
        ))}
      </TabsBar>
      <Dropdown overlay={menu}>
        <Button
          variant="secondary"
          fill="text"
          icon="angle-down"
          iconPlacement="right"
          className={styles.more}
        >
          More
        </Button>
      </Dropdown>
      {children}
      <Muted onClick={() => go({ view: 'works' })} />
      <Hint>{narrow ? zoneAt(session.now, timeZone) : `Times: ${timeZone}`}</Hint>
    </header>
  );
}

/** What is muted stays in sight, or a quiet list would pass for a healthy network. */
function Muted({ onClick }: { onClick: () => void }) {
  const { api, session, monitors } = useApp();
  const { data = [] } = useQuery(worksQuery(api));
  const active = data.filter(
    ({ monitor, start, end }) =>
      start <= session.now && session.now < end && monitors.some(({ name }) => name === monitor),
  );
  return (
    active.length > 0 && (
      <Button size="sm" variant="secondary" icon="bell-slash" onClick={onClick}>
        {count(active.length, 'mute')}
      </Button>
    )
  );
}

const getStyles = (theme: GrafanaTheme2) => ({
  header: css({
    display: 'flex',
    flexWrap: 'wrap',
    alignItems: 'center',
    columnGap: theme.spacing(1),
    padding: theme.spacing(0, 2, 0, 1),
    borderBottom: `1px solid ${theme.colors.border.weak}`,
  }),
  tabs: css({ minWidth: 0, scrollbarWidth: 'none' }),
  more: css({
    marginRight: 'auto',
    paddingInline: theme.spacing(1),
    color: theme.colors.text.secondary,
    fontWeight: theme.typography.fontWeightRegular,
  }),
});
