import { Button, Combobox, Input, Stack } from '@grafana/ui';
import { useState } from 'react';

import { useMonitor } from '../app/context';

const BEHAVIOURS = ['rises', 'falls', 'spikes', 'oscillates', 'is flat', 'above', 'below'];

interface Props {
  monitor: string;
  onPick: (clause: string) => void;
  onMark?: () => void;
}

/** Writes a clause as it could be typed, so that the backend's parser is the only one. */
export function ClausePicker({ monitor, onPick, onMark }: Props) {
  const { variables } = useMonitor(monitor);
  const [variable, setVariable] = useState<string | null>(null);
  const [behaviour, setBehaviour] = useState('rises');
  const [level, setLevel] = useState('');
  const needsLevel = behaviour === 'above' || behaviour === 'below';
  return (
    <Stack wrap="wrap">
      <Combobox
        placeholder="Variable"
        width={24}
        options={variables.map(({ name }) => ({ value: name }))}
        value={variable}
        onChange={({ value }) => setVariable(value)}
      />
      <Combobox
        placeholder="Behaviour"
        width={15}
        options={BEHAVIOURS.map((value) => ({ value }))}
        value={behaviour}
        onChange={({ value }) => setBehaviour(value)}
      />
      {needsLevel && (
        <Input
          type="number"
          aria-label="Level"
          width={11}
          value={level}
          onChange={(event) => setLevel(event.currentTarget.value)}
        />
      )}
      <Button
        variant="secondary"
        disabled={!variable || (needsLevel && level === '')}
        onClick={() => onPick([variable, behaviour, ...(needsLevel ? [level] : [])].join(' '))}
      >
        Insert
      </Button>
      {onMark && (
        <Button fill="text" onClick={onMark}>
          Mark where
        </Button>
      )}
    </Stack>
  );
}
