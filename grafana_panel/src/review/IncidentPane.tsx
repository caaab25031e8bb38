import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { incidentQuery } from '../api/queries';
import type { Detail, Series, Span } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { count } from '../common/format';
import { Body, Columns, Footer, Hint } from '../common/layout';
import { Waiting } from '../common/states';
import { title, verdictLabel } from '../common/words';
import type { Draft } from '../outbox/outbox';
import { IncidentHeader } from './IncidentHeader';
import { MemberCharts } from './MemberCharts';
import { MembersTable } from './MembersTable';
import { Verdicts, SimilarIncidents } from './PastVerdicts';
import { seriesOf } from './preload';
import type { Review } from './useReview';
import { type Marks, VerdictBar } from './VerdictBar';

interface Props {
  review: Review;
  onAdd: (from: Partial<Series>) => void;
}

export function IncidentPane({ id, ...props }: Props & { id: number }) {
  const query = useQuery(incidentQuery(useApp().api, id));
  return query.data ? (
    <Incident detail={query.data} {...props} />
  ) : (
    <Waiting query={query} what="this incident" />
  );
}

function Incident({ detail, review, onAdd }: Props & { detail: Detail }) {
  const { item, members } = detail;
  const { session } = useApp();
  const monitor = useMonitor(item.monitor);
  const [picked, setPicked] = useState<number>();
  const [ticked, setTicked] = useState<number[]>([]);
  const [marks, setMarks] = useState<Marks>();
  const member = members.find(({ id }) => id === picked) ?? members[0];
  const apart = ticked.length < item.members ? ticked : [];

  function give(draft: Draft) {
    const whom = apart.length
      ? `${count(apart.length, 'anomaly', 'anomalies')} of ${item.group}`
      : title(item);
    const send = apart.length ? review.give : review.giveAndMoveOn;
    send(`${verdictLabel(draft)}: ${whom}`, [{ ...draft, incident: item.id, members: apart }]);
    setTicked([]);
    setMarks(undefined);
  }

  return (
    <>
      <Body>
        <IncidentHeader detail={detail} asked={review.items.find(({ id }) => id === item.id)?.why_asked} />
        {member && (
          <MemberCharts
            key={member.id}
            item={item}
            member={member}
            marking={
              marks && { window: marks.window, onChange: (window: Span) => setMarks({ ...marks, window }) }
            }
          />
        )}
        <MembersTable detail={detail} shown={member} ticked={ticked} onPick={setPicked} onTick={setTicked} />
        {detail.verdicts.length + detail.similar.length > 0 && (
          <Columns least={400}>
            <Verdicts verdicts={detail.verdicts} />
            <SimilarIncidents similar={detail.similar} onOpen={review.open} />
          </Columns>
        )}
      </Body>
      <Footer>
        {session.can_review ? (
          <VerdictBar
            item={item}
            apart={members.filter(({ id }) => apart.includes(id))}
            explain={review.place.explain}
            marks={marks}
            onMark={setMarks}
            onGive={give}
            onAdd={() => onAdd((member && seriesOf(member, monitor)[0]) ?? { monitor: item.monitor })}
          />
        ) : (
          <Hint>Read-only. To give verdicts, ask an admin for the Editor role in Grafana.</Hint>
        )}
      </Footer>
    </>
  );
}
