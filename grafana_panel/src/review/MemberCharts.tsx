import { useState } from 'react';

import type { Item, Member } from '../api/types';
import { useMonitor } from '../app/context';
import { type Marking, SeriesCharts } from '../charts/SeriesCharts';
import { SeriesPlot } from '../charts/SeriesPlot';
import { recentSpan } from '../charts/spans';
import { Columns, Section } from '../common/layout';
import { Contributions } from './Contributions';
import { seriesOf } from './preload';

export function MemberCharts({ item, member, marking }: { item: Item; member: Member; marking?: Marking }) {
  const monitor = useMonitor(item.monitor);
  const [picked, setPicked] = useState<string>();
  const all = seriesOf(member, monitor);
  if (!all[0]) {
    return null;
  }
  const main = { ...all[0], variable: picked ?? all[0].variable };
  const others = all.filter(({ variable }) => variable !== main.variable).slice(0, 2);
  const recent = recentSpan(member, monitor);
  const marked = {
    incident: item.id,
    status: item.status,
    alerted: member.alerted,
    start: member.start,
    end: member.end,
  };

  return (
    <>
      <SeriesCharts series={main} recent={recent} marked={marked} marking={marking} />
      {member.contributions.length > 0 && (
        <Columns least={340}>
          <Contributions contributions={member.contributions} shown={main.variable} onPick={setPicked} />
          {others.map((series) => (
            <Section key={series.variable} title={series.variable}>
              <SeriesPlot series={series} span={recent} height={150} marked={marked} />
            </Section>
          ))}
        </Columns>
      )}
    </>
  );
}
