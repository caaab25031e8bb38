import { dateTimeFormat, dateTimeParse } from '@grafana/data';
import { Input, Stack } from '@grafana/ui';
import { useState } from 'react';

import type { Span } from '../api/types';
import { useApp } from '../app/context';
import { zoneAt } from './format';
import { SECOND } from './time';

const COMPLETE = /^\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d(\.\d{1,3})?)?$/;

/** A span as typed: an end that cannot be read is NaN, so that a stale time is never saved. */
export function isValid(span: Span | undefined): span is Span {
  return span !== undefined && span.start <= span.end;
}

export function SpanFields({ span, onChange }: { span?: Span; onChange: (span: Span) => void }) {
  const { start, end } = span ?? { start: NaN, end: NaN };
  return (
    <Stack wrap="wrap">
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
  const format = time % SECOND ? 'YYYY-MM-DD HH:mm:ss.SSS' : 'YYYY-MM-DD HH:mm:ss';
  const unread = Number.isNaN(time);

  function type(text: string) {
    const time = COMPLETE.test(text.trim())
      ? dateTimeParse(text.trim(), { timeZone, format: 'YYYY-MM-DD HH:mm:ss.SSS' }).valueOf()
      : NaN;
    setTyped({ text, time });
    onChange(time);
  }

  return (
    <Input
      aria-label={label}
      prefix={label}
      suffix={zoneAt(unread ? session.now : time, timeZone)}
      width={33}
      placeholder="YYYY-MM-DD HH:mm"
      value={unread || typed.time === time ? typed.text : dateTimeFormat(time, { timeZone, format })}
      invalid={invalid || (unread && typed.text !== '')}
      onChange={(event) => type(event.currentTarget.value)}
    />
  );
}
