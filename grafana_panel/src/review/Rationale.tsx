import { Badge, Box, IconButton, Input, Stack } from '@grafana/ui';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type PropsWithChildren, useState } from 'react';

import { useApp, useRoom } from '../app/context';
import { Hint } from '../common/layout';
import { useDebounced } from '../common/useDebounced';
import { ClausePicker } from './ClausePicker';
import type { Review } from './useReview';

interface Props {
  review: Review;
  /** None for an addition. */
  incident?: number;
  monitor: string;
  /** With this, the field is the whole form: it takes the focus, and Enter saves. */
  onEnter?: () => void;
  onMark?: () => void;
}

/** The rationale field, with the verdict's buttons as children beside it. */
export function Rationale({
  review,
  incident,
  monitor,
  onEnter,
  onMark,
  children,
}: PropsWithChildren<Props>) {
  const { root } = useApp();
  const { low } = useRoom();
  const [picking, setPicking] = useState(false);
  const text = review.rationales.of(incident);
  const onChange = (text: string) => review.rationales.set(incident, text);

  function enter() {
    root.current?.focus(); // hands the digits back to the verdicts
    onEnter?.();
  }
  function append(clause: string) {
    const [clauses = '', ...comment] = text.split(';');
    onChange([clauses.trim() ? `${clauses.trim()} and ${clause}` : clause, ...comment].join(';'));
  }

  return (
    <>
      {picking && <ClausePicker monitor={monitor} onPick={append} onMark={onMark} />}
      {text.trim() && <Understood monitor={monitor} text={text} />}
      <Stack wrap="wrap" gap={low ? 0.5 : 1}>
        {children}
        <Box flex={`1 1 ${low ? 70 : 140}px`} minWidth={0}>
          <Input
            aria-label="Rationale"
            placeholder="Why? (optional)"
            maxLength={4000}
            autoFocus={Boolean(onEnter)}
            value={text}
            onChange={(event) => onChange(event.currentTarget.value)}
            onKeyDown={(event) => event.key === 'Enter' && enter()}
            suffix={
              <IconButton
                name="sliders-v-alt"
                variant={picking ? 'primary' : 'secondary'}
                tooltip="Build a rationale from lists"
                onClick={() => setPicking(!picking)}
              />
            }
          />
        </Box>
      </Stack>
    </>
  );
}

function Understood({ monitor, text }: { monitor: string; text: string }) {
  const { api } = useApp();
  const settled = useDebounced(text);
  const { data, error } = useQuery({
    queryKey: ['rationale', monitor, settled],
    queryFn: () => api.rationale(monitor, settled),
    placeholderData: keepPreviousData,
  });
  return (
    <Stack wrap="wrap" alignItems="center" minHeight={3} role="note">
      <Badge color="orange" text="Not saved yet" />
      {error && <Hint>Cannot check this text now. It will still be saved with the verdict.</Hint>}
      {data && data.clauses.length > 0 && <Hint>Understood:</Hint>}
      {data?.clauses.map((clause) => (
        <Badge key={clause} color="blue" text={clause} />
      ))}
      {data?.comment && (
        <Hint>
          {data.clauses.length
            ? `Comment: ${data.comment}`
            : 'Will be a comment. kpiloop learns from text such as “traffic falls”.'}
        </Hint>
      )}
    </Stack>
  );
}
