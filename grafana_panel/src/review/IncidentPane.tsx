import { Button } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { incidentQuery } from '../api/queries';
import type { Detail, Span } from '../api/types';
import { useApp, useMonitor, useRoom } from '../app/context';
import { recentSpan } from '../charts/spans';
import { formatCount } from '../common/format';
import { Body, Footer, Hint } from '../common/layout';
import { Waiting } from '../common/states';
import { useSetting } from '../common/useSetting';
import { WorksForm } from '../works/WorksForm';
import type { Origin } from './AddPane';
import { type Form, IncidentHeader } from './IncidentHeader';
import { MemberCharts } from './MemberCharts';
import { MembersTable } from './MembersTable';
import { NoteForm, Notes } from './Notes';
import { SimilarIncidents, Verdicts } from './PastVerdicts';
import { seriesOf, shownMember } from './preload';
import type { Review } from './useReview';
import { type Marks, VerdictBar } from './VerdictBar';

interface Props {
  review: Review;
  onAdd: (from: Origin) => void;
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
  const { low } = useRoom();
  const [picked, setPicked] = useState<number>();
  const [ticked, setTicked] = useState<number[]>([]);
  const [marks, setMarks] = useState<Marks>();
  const [form, setForm] = useState<Form>();
  const [details, setDetails] = useSetting('details');
  const member = shownMember(detail, picked);
  // Only what can be seen is judged apart.
  const apart = details && ticked.length < item.members ? ticked : [];
  const close = () => setForm(undefined);

  return (
    <>
      <Body>
        {!(low && marks) && (
          <IncidentHeader
            detail={detail}
            member={member}
            asked={review.items[review.index]?.why_asked}
            onForm={setForm}
          />
        )}
        {form === 'note' && <NoteForm incident={item.id} onClose={close} />}
        {form === 'mute' && <WorksForm monitor={monitor} mute={member} onClose={close} />}
        <Notes notes={detail.notes} />
        {member && (
          <MemberCharts
            key={member.id}
            item={item}
            member={member}
            history={details || Boolean(marks)}
            marking={
              marks && { window: marks.window, onChange: (window: Span) => setMarks({ ...marks, window }) }
            }
          />
        )}
        <Verdicts verdicts={detail.verdicts} />
        <div>
          <Button
            size="sm"
            variant="secondary"
            fill="text"
            icon={details ? 'angle-down' : 'angle-right'}
            aria-expanded={details}
            onClick={() => setDetails(!details)}
          >
            {`History and details${item.members > 1 ? ` (${formatCount(item.members)} anomalies)` : ''}`}
          </Button>
        </div>
        {details && (
          <>
            <MembersTable
              detail={detail}
              shown={member}
              ticked={ticked}
              onPick={setPicked}
              onTick={setTicked}
            />
            <Hint>{detail.why}</Hint>
            <SimilarIncidents similar={detail.similar} onOpen={review.open} />
          </>
        )}
      </Body>
      {!review.selected.length && (
        <Footer>
          {session.can_review ? (
            <VerdictBar
              review={review}
              item={item}
              apart={members.filter(({ id }) => apart.includes(id))}
              marks={marks}
              onMark={setMarks}
              onGiven={() => {
                setTicked([]);
                setMarks(undefined);
              }}
              onAdd={() =>
                onAdd({
                  monitor: item.monitor,
                  ...(member && seriesOf(member, monitor)[0]),
                  span: recentSpan(member ?? item, monitor),
                })
              }
            />
          ) : (
            <Hint>Read-only. To give verdicts, ask an admin for the Editor role in Grafana.</Hint>
          )}
        </Footer>
      )}
    </>
  );
}
