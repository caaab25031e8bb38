import { Badge, Box, IconButton, Input, Stack } from '@grafana/ui';
import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { type PropsWithChildren, useState } from 'react';

import { useApp } from '../app/context';
import { Hint } from '../common/layout';
import { useDebounced } from '../common/useDebounced';
import { ClausePicker } from './ClausePicker';

interface Props {
  monitor: string;
  text: string;
  focus?: boolean;
  onChange: (text: string) => void;
  onMark?: () => void;
}

/** The rationale field, with the verdict's buttons as children beside it. */
export function Rationale({ monitor, text, focus, onChange, onMark, children }: PropsWithChildren<Props>) {
  const { root } = useApp();
  const [picking, setPicking] = useState(false);

  function append(clause: string) {
    const [clauses = '', ...comment] = text.split(';');
    onChange([clauses.trim() ? `${clauses.trim()} and ${clause}` : clause, ...comment].join(';'));
  }

  return (
    <>
      {picking && <ClausePicker monitor={monitor} onPick={append} onMark={onMark} />}
      {text.trim() && <Understood monitor={monitor} text={text} />}
      <Stack wrap="wrap">
        {children}
        <Box flex="1 1 140px">
          <Input
            aria-label="Rationale"
            placeholder="Why? (optional)"
            maxLength={4000}
            autoFocus={focus}
            value={text}
            onChange={(event) => onChange(event.currentTarget.value)}
            // Enter hands the digits back to the verdicts.
            onKeyDown={(event) => event.key === 'Enter' && root.current?.focus()}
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

function Understood({ monitor, text }: Pick<Props, 'monitor' | 'text'>) {
  const { api } = useApp();
  const settled = useDebounced(text);
  const { data, error } = useQuery({
    queryKey: ['rationale', monitor, settled],
    queryFn: () => api.rationale(monitor, settled),
    placeholderData: keepPreviousData,
  });
  return (
    <Stack wrap="wrap" alignItems="center" minHeight={3} role="note">
      {error && <Hint>Cannot check this text now. It will still be saved with the verdict.</Hint>}
      {data && data.clauses.length > 0 && <Hint>Understood</Hint>}
      {data?.clauses.map((clause) => (
        <Badge key={clause} color="blue" text={clause} />
      ))}
      {data?.comment && (
        <Hint>
          {data.clauses.length
            ? `Comment: ${data.comment}`
            : 'Saved as a comment. kpiloop learns from text such as “traffic falls”.'}
        </Hint>
      )}
    </Stack>
  );
}
