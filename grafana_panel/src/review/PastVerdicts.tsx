import { Badge, Button, Stack, Text } from '@grafana/ui';
import type { ReactNode } from 'react';

import { useAction } from '../api/queries';
import type { Detail, Verdict } from '../api/types';
import { useApp } from '../app/context';
import { VerdictBadge } from '../common/badges';
import { formatMoment, formatShare, formatTime } from '../common/format';
import { Hint, Section } from '../common/layout';
import { Failure } from '../common/states';
import { cost, title } from '../common/words';

/** Every verdict on this incident. The latest applies. */
export function Verdicts({ verdicts }: { verdicts: Verdict[] }) {
  const { api, session, timeZone } = useApp();
  const undo = useAction(api.undo);
  return (
    verdicts.length > 0 && (
      <Section title="Verdicts">
        {verdicts.map((verdict) => (
          <Entry key={verdict.id} verdict={verdict}>
            <Hint>
              {verdict.author || 'By annotation tag'} · {formatMoment(verdict.at, timeZone)}
              {verdict.window &&
                ` · marked ${formatTime(verdict.window.start, timeZone)} to ${formatTime(verdict.window.end, timeZone)}`}
            </Hint>
            {session.can_review && !verdict.undone && (
              <Button size="sm" fill="text" disabled={undo.isPending} onClick={() => undo.mutate(verdict.id)}>
                Undo
              </Button>
            )}
          </Entry>
        ))}
        <Failure title="The verdict was not undone" error={undo.error} />
      </Section>
    )
  );
}

export function SimilarIncidents({
  similar,
  onOpen,
}: Pick<Detail, 'similar'> & { onOpen: (id: number) => void }) {
  const { timeZone } = useApp();
  return (
    similar.length > 0 && (
      <Section title="Similar incidents">
        {similar.map(({ item, verdict, similarity }) => (
          <Entry key={item.id} verdict={verdict}>
            <Button size="sm" fill="text" onClick={() => onOpen(item.id)}>
              {title(item)}
            </Button>
            <Hint>
              {[formatTime(item.start, timeZone), cost(item), `${formatShare(similarity)} similar`]
                .filter(Boolean)
                .join(' · ')}
            </Hint>
          </Entry>
        ))}
      </Section>
    )
  );
}

function Entry({ verdict, children }: { verdict: Verdict; children: ReactNode }) {
  return (
    <div>
      <Stack alignItems="center" wrap="wrap" rowGap={0}>
        <VerdictBadge kind={verdict.kind} reason={verdict.reason} />
        {verdict.undone && <Badge color="darkgrey" text="Undone" />}
        {children}
      </Stack>
      {verdict.rationale && <Text variant="bodySmall">“{verdict.rationale}”</Text>}
    </div>
  );
}
