import { dateTimeFormat, dateTimeParse } from '@grafana/data';
import { Box, Input, Stack } from '@grafana/ui';
import { useState } from 'react';

import type { Span } from '../api/types';
import { useApp } from '../app/context';
import { clockFormat, zoneAt } from './format';

const COMPLETE = /^\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d(\.\d{1,3})?)?$/;

/** A span as typed: an end that cannot be read is NaN, so that a stale time is never saved. */
export function isValid(span: Span | undefined): span is Span {
  return span !== undefined && span.start <= span.end;
}

export function SpanFields({ span, onChange }: { span?: Span; onChange: (span: Span) => void }) {
  const { start, end } = span ?? { start: NaN, end: NaN };
  return (
    <Stack wrap="wrap" grow={1}>
      <TimeField label="Start" time={start} onChange={(start) => onChange({ start, end })} />
      <TimeField label="End" time={end} invalid={end < start} onChange={(end) => onChange({ start, end })} />
    </Stack>
  );
}

interface Props {
  label: string;
  time: number;
  invalid?: boolean;
  onChange: (time: number) => void;
}

function TimeField({ label, time, invalid, onChange }: Props) {
  const { session, timeZone } = useApp();
  const [typed, setTyped] = useState({ text: '', time: NaN });
  const format = `YYYY-MM-DD ${clockFormat(time)}`;
  const unread = Number.isNaN(time);

  function type(text: string) {
    const time = COMPLETE.test(text.trim())
      ? dateTimeParse(text.trim(), { timeZone, format: 'YYYY-MM-DD HH:mm:ss.SSS' }).valueOf()
      : NaN;
    setTyped({ text, time });
    onChange(time);
  }

  return (
    <Box flex="1 1 228px" maxWidth={36}>
      <Input
        aria-label={label}
        prefix={label}
        suffix={zoneAt(unread ? session.now : time, timeZone)}
        placeholder="YYYY-MM-DD HH:mm"
        value={unread || typed.time === time ? typed.text : dateTimeFormat(time, { timeZone, format })}
        invalid={invalid || (unread && typed.text !== '')}
        onChange={(event) => type(event.currentTarget.value)}
      />
    </Box>
  );
}
