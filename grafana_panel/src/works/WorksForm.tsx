import { Box, Button, Checkbox, Combobox, Input, Stack } from '@grafana/ui';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useId, useState } from 'react';

import { entitiesQuery, useAction } from '../api/queries';
import type { Member, Monitor } from '../api/types';
import { useApp } from '../app/context';
import { formatMoment } from '../common/format';
import { CancelButton, FormBox, Hint } from '../common/layout';
import { SpanFields } from '../common/SpanFields';
import { Failure } from '../common/states';
import { DAY, HOUR, MINUTE } from '../common/time';
import { useDebounced } from '../common/useDebounced';
import { scopeOf } from './scope';

interface Props {
  monitor: Monitor;
  /** Start from this anomaly's entity and KPI. */
  mute?: Member;
  onClose: () => void;
}

export function WorksForm({ monitor, mute, onClose }: Props) {
  const { api, session, timeZone } = useApp();
  const start = session.now - (session.now % MINUTE);
  const [span, setSpan] = useState({ start, end: start + (mute ? DAY : 2 * HOUR) });
  const [typed, setTyped] = useState<Record<string, string>>(mute?.tags ?? {});
  const [everywhere, setEverywhere] = useState(false);
  const [variable, setVariable] = useState(mute?.variable || undefined);
  const [note, setNote] = useState('');
  const chosen = monitor.tags.flatMap((key) =>
    typed[key]?.trim() && !everywhere ? [[key, typed[key].trim()]] : [],
  );
  const works = { monitor: monitor.name, tags: Object.fromEntries(chosen), variable, note, ...span };
  const plan = useAction(() => api.plan(works));
  const placed = everywhere || chosen.length > 0;

  return (
    <FormBox>
      <Stack wrap="wrap" alignItems="center">
        {!everywhere &&
          monitor.tags.map((key) => (
            <TagField
              key={key}
              monitor={monitor.name}
              tag={key}
              value={typed[key] ?? ''}
              onChange={(value) => setTyped({ ...typed, [key]: value })}
            />
          ))}
        {monitor.kind === 'kpi' && (
          <Combobox
            isClearable
            placeholder="Every KPI"
            width={26}
            options={monitor.variables.map(({ name }) => ({ value: name }))}
            value={variable ?? null}
            onChange={(option) => setVariable(option?.value)}
          />
        )}
        <Checkbox
          label={`Everywhere in ${monitor.name}`}
          value={everywhere}
          onChange={() => setEverywhere(!everywhere)}
        />
      </Stack>
      <Stack wrap="wrap">
        <SpanFields span={span} onChange={setSpan} />
        <Box flex="1 1 160px">
          <Input
            aria-label="Note"
            placeholder="Note (optional)"
            maxLength={500}
            value={note}
            onChange={(event) => setNote(event.currentTarget.value)}
          />
        </Box>
      </Stack>
      <Failure title="Nothing was muted" error={plan.error} />
      <Stack wrap="wrap" alignItems="center">
        <Button
          disabled={!placed || !(span.start < span.end) || plan.isPending}
          onClick={() => plan.mutate(undefined, { onSuccess: onClose })}
        >
          {mute ? 'Mute' : 'Save works'}
        </Button>
        <CancelButton onClick={onClose} />
        <Hint>
          {!placed
            ? 'Type where, or tick Everywhere.'
            : span.start < span.end
              ? `No alerts for ${scopeOf(works)} until ${formatMoment(span.end, timeZone)}.`
              : 'Type a start, and an end after it.'}
        </Hint>
      </Stack>
    </FormBox>
  );
}

/** The most entities that one search gives. */
const LISTED = 100;

interface TagProps {
  monitor: string;
  tag: string;
  value: string;
  onChange: (value: string) => void;
}

/** What is typed counts. Grafana's Combobox drops text that was not picked, which would mute more than was meant. */
function TagField({ monitor, tag, value, onChange }: TagProps) {
  const { api } = useApp();
  const [list, search] = [useId(), useDebounced(value)];
  const { data = [], isFetching } = useQuery({
    ...entitiesQuery(api, monitor, search),
    placeholderData: keepPreviousData,
  });
  const known = [...new Set(data.flatMap(({ tags }) => tags[tag] ?? []))];
  // The backend refuses a misspelt name. This shows it sooner.
  const unknown =
    value && value === search && !isFetching && data.length < LISTED && !known.includes(value.trim());
  return (
    <>
      <Input
        aria-label={tag}
        suffix={unknown ? 'no match' : undefined}
        invalid={Boolean(unknown)}
        prefix={tag}
        placeholder="any"
        width={26}
        list={list}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value)}
      />
      <datalist id={list}>
        {known.map((one) => (
          <option key={one} value={one} />
        ))}
      </datalist>
    </>
  );
}
