import { useState } from 'react';

import type { Item, Member } from '../api/types';
import { useMonitor, useRoom } from '../app/context';
import { SeriesCharts } from '../charts/SeriesCharts';
import { SeriesPlot } from '../charts/SeriesPlot';
import { recentSpan } from '../charts/spans';
import { type Marking, useZoom } from '../charts/useZoom';
import { Columns, Section } from '../common/layout';
import { Contributions } from './Contributions';
import { seriesOf } from './preload';
import { Related, useDiagnosis } from './Related';

interface Props {
  item: Item;
  member: Member;
  history: boolean;
  marking?: Marking;
}

export function MemberCharts({ item, member, history, marking }: Props) {
  const monitor = useMonitor(item.monitor);
  const { low } = useRoom();
  const [picked, setPicked] = useState<string>();
  const recent = recentSpan(member, monitor);
  const zoom = useZoom(recent, marking, monitor.step);
  const related = useDiagnosis(item.id, member, zoom.span)?.related ?? [];
  const all = seriesOf(member, monitor);
  if (!all[0]) {
    return null;
  }
  const main = { ...all[0], variable: picked ?? all[0].variable };
  const others = all.filter(({ variable }) => variable !== main.variable).slice(0, 2);
  const { alerted, start, end } = member;
  const marked = { incident: item.id, status: item.status, alerted, start, end };

  return (
    <>
      <SeriesCharts series={main} zoom={zoom} history={history} marked={marked} marking={marking}>
        {related.length > 0 && !(low && marking) && (
          <Related member={member} marked={marked} span={zoom.span} related={related} />
        )}
      </SeriesCharts>
      {member.contributions.length > 0 && (
        <Columns least={340}>
          <Contributions contributions={member.contributions} shown={main.variable} onPick={setPicked} />
          {others.map((series) => (
            <Section key={series.variable} title={series.variable}>
              <SeriesPlot series={series} span={zoom.span} height={150} marked={marked} />
            </Section>
          ))}
        </Columns>
      )}
    </>
  );
}
