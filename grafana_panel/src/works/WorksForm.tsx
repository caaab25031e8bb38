import { Box, Button, Combobox, Input, Stack } from '@grafana/ui';
import { useCallback, useState } from 'react';

import { useAction } from '../api/queries';
import type { Monitor } from '../api/types';
import { useApp } from '../app/context';
import { FormBox, Hint } from '../common/layout';
import { SpanFields } from '../common/SpanFields';
import { Failure } from '../common/states';
import { HOUR, MINUTE } from '../common/time';

export function WorksForm({ monitor, onClose }: { monitor: Monitor; onClose: () => void }) {
  const { api, session } = useApp();
  const start = session.now - (session.now % MINUTE);
  const [span, setSpan] = useState({ start, end: start + 2 * HOUR });
  const [chosen, setChosen] = useState<Record<string, string | undefined>>({});
  const [note, setNote] = useState('');
  const tags = Object.fromEntries(
    Object.entries(chosen).flatMap(([key, value]) => (value ? [[key, value]] : [])),
  );
  const plan = useAction(() => api.plan({ monitor: monitor.name, tags, note, ...span }));

  return (
    <FormBox>
      <Stack wrap="wrap" alignItems="center">
        {monitor.tags.map((key) => (
          <TagPicker
            key={key}
            monitor={monitor.name}
            tag={key}
            value={chosen[key]}
            onChange={(value) => setChosen({ ...chosen, [key]: value })}
          />
        ))}
        {!Object.keys(tags).length && <Hint>With nothing chosen, all of {monitor.name} is muted</Hint>}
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
      <Failure title="The works were not saved" error={plan.error} />
      <Stack>
        <Button
          disabled={!(span.start < span.end) || plan.isPending}
          onClick={() => plan.mutate(undefined, { onSuccess: onClose })}
        >
          Save works
        </Button>
        <Button variant="secondary" fill="outline" onClick={onClose}>
          Cancel
        </Button>
      </Stack>
    </FormBox>
  );
}

interface TagProps {
  monitor: string;
  tag: string;
  value?: string;
  onChange: (value?: string) => void;
}

function TagPicker({ monitor, tag, value, onChange }: TagProps) {
  const { api } = useApp();
  const search = useCallback(
    async (text: string) => {
      const values = (await api.entities(monitor, text)).flatMap(({ tags }) => tags[tag] ?? []);
      return [...new Set(values)].map((value) => ({ value }));
    },
    [api, monitor, tag],
  );
  return (
    <Combobox
      isClearable
      createCustomValue
      placeholder={`Any ${tag}`}
      width={29}
      options={search}
      value={value ?? null}
      onChange={(option) => onChange(option?.value)}
    />
  );
}
