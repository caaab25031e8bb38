import { Combobox } from '@grafana/ui';
import { useState } from 'react';

import type { Span } from '../api/types';
import { isKey, periodOf, PERIODS, useAddress } from '../app/address';
import { useApp } from '../app/context';
import { formatDuration } from './format';
import { isValid, SpanFields } from './SpanFields';
import { DAY, MINUTE } from './time';
import { optionsOf } from './words';

const OPTIONS = [
  ...optionsOf(PERIODS, (duration) => `Last ${formatDuration(duration)}`),
  { value: 'typed', label: 'From … to …' },
];

/** The times in the address. Grafana's picker counts from the browser's clock, and old files have their own. */
export function PeriodPicker({ placeholder, width }: { placeholder: string; width?: number }) {
  const { now } = useApp().session;
  const [address, go] = useAddress();
  const [unfinished, setUnfinished] = useState<Span>();
  const typed = address.last ? undefined : periodOf(address, now);

  function type(span?: Span) {
    setUnfinished(isValid(span) ? undefined : span);
    if (!span || isValid(span)) {
      go({ last: undefined, from: span?.start, to: span?.end });
    }
  }
  function pick(value?: string) {
    const end = now - (now % MINUTE);
    if (isKey(PERIODS, value)) {
      go({ last: value, from: undefined, to: undefined });
    } else {
      type(value ? { start: end - DAY, end } : undefined);
    }
  }
  return (
    <>
      <Combobox
        isClearable
        placeholder={placeholder}
        width={width}
        options={OPTIONS}
        value={address.last ?? (typed ? 'typed' : null)}
        onChange={(option) => pick(option?.value)}
      />
      {typed && <SpanFields span={unfinished ?? typed} onChange={type} />}
    </>
  );
}
