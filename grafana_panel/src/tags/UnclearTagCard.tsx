import { Button, RadioButtonList, Stack, Text } from '@grafana/ui';
import { useState } from 'react';

import { useAction } from '../api/queries';
import type { UnclearTag } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { formatMoment } from '../common/format';
import { FormBox, Hint } from '../common/layout';
import { addition, SeriesPicker } from '../common/SeriesPicker';
import { Failure } from '../common/states';
import { cost, title } from '../common/words';
import { type Draft, randomId } from '../outbox/outbox';

/** The backend keeps asking until it has an answer, so an answer needs no outbox. */
export function UnclearTagCard({ tag }: { tag: UnclearTag }) {
  const { api, session, timeZone } = useApp();
  const { problem, choices, start, end } = tag;
  const [key] = useState(randomId);
  const [picked, setPicked] = useState<number>();
  const [series, setSeries] = useState({ monitor: useMonitor(tag.monitor).name, entity: '', variable: '' });
  const monitor = useMonitor(series.monitor);
  const send = useAction((draft: Draft | null) => api.answerTag(tag.annotation, draft && { ...draft, key }));

  const incident = choices.length === 1 ? choices[0]?.id : picked;
  const named = series.entity && (series.variable || monitor.kind === 'telemetry');
  const drawn = { window: { start, end }, rationale: tag.text };
  const answer = (label: string, ready: unknown, draft: Draft) => (
    <Button disabled={!ready || send.isPending} onClick={() => send.mutate(draft)}>
      {label}
    </Button>
  );

  return (
    <FormBox>
      <Text weight="medium">{tag.message}</Text>
      <Hint>
        {formatMoment(start, timeZone)} to {formatMoment(end, timeZone)}
        {tag.text && ` · “${tag.text}”`}
      </Hint>
      {choices.length > 0 && (
        <RadioButtonList
          name={`tag-${key}`}
          options={choices.map((item) => ({
            value: item.id,
            label: `${title(item)}, ${formatMoment(item.start, timeZone)}`,
            description: cost(item),
          }))}
          value={incident}
          onChange={setPicked}
        />
      )}
      {session.can_review && (
        <Stack wrap="wrap">
          {problem === 'conflict' && choices.length > 0 && (
            <>
              {answer('Confirm', incident, { kind: 'confirmed', incident, rationale: tag.text })}
              {answer('Dismiss', incident, {
                kind: 'dismissed',
                incident,
                rationale: tag.text,
                shown: choices.find(({ id }) => id === incident)?.member_ids,
              })}
            </>
          )}
          {problem === 'which_detection' &&
            answer('Use these times', incident, { kind: 'modified', incident, ...drawn })}
          {problem === 'which_series' && (
            <>
              <SeriesPicker series={series} onChange={setSeries} />
              {answer('Add the anomaly', named, { ...addition(series, monitor), ...drawn })}
            </>
          )}
          <Button
            variant="secondary"
            fill="outline"
            disabled={send.isPending}
            onClick={() => send.mutate(null)}
          >
            Ignore this tag
          </Button>
        </Stack>
      )}
      <Failure title="The answer was not saved" error={send.error} />
    </FormBox>
  );
}
