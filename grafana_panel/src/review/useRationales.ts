import { useState } from 'react';

import { usePending } from '../outbox/OutboxStrip';

/** An incident's id, or none for an addition. */
type Subject = number | null | undefined;

/** What was typed and is not saved, for each incident. A refused verdict gives its text back. */
export function useRationales() {
  const [typed, setTyped] = useState<Record<number, string | undefined>>({});
  const refused = usePending().flatMap(({ refused, undo, opinions }) => (refused && !undo ? opinions : []));
  return {
    of: (subject: Subject) =>
      typed[subject ?? 0] ??
      refused.find(({ incident }) => (incident ?? 0) === (subject ?? 0))?.rationale ??
      '',
    set: (subject: Subject, text?: string) => setTyped((old) => ({ ...old, [subject ?? 0]: text })),
  };
}
