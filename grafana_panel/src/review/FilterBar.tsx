import { Box, Button, Combobox, Icon, IconButton, Input, MultiCombobox, Stack } from '@grafana/ui';
import { useEffect, useRef, useState } from 'react';

import { NO_FILTER, SORTS, useAddress } from '../app/address';
import { useApp } from '../app/context';
import { PeriodPicker } from '../common/PeriodPicker';
import { optionsOf, SEVERITIES } from '../common/words';
import { useKeys } from './useKeys';

const TYPING_PAUSE = 200;

/** Search, and behind one button the filters and the order. */
export function FilterBar() {
  const [{ severity, kpi, monitor, last, from, sort }] = useAddress();
  const active = [severity.length, kpi, monitor, last ?? from, sort].some(Boolean);
  const [open, setOpen] = useState(active);
  return (
    <Box padding={1} display="flex" direction="column" gap={1}>
      <Stack alignItems="center">
        <Search />
        <IconButton
          name="filter"
          variant={active ? 'primary' : 'secondary'}
          tooltip="Filter and sort"
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        />
      </Stack>
      {open && <Filters active={active} />}
    </Box>
  );
}

function Search() {
  const { root } = useApp();
  const [{ search = '' }, go] = useAddress();
  const [typed, setTyped] = useState<string>();
  const field = useRef<HTMLInputElement>(null);
  useKeys({ '/': () => field.current?.select() });

  function apply() {
    if (typed !== undefined) {
      go({ search: typed });
      setTyped(undefined);
    }
  }
  useEffect(() => {
    const timer = setTimeout(apply, TYPING_PAUSE);
    return () => clearTimeout(timer);
  });

  return (
    <Input
      ref={field}
      aria-label="Search"
      aria-keyshortcuts="/"
      placeholder="Search cell, site or KPI"
      maxLength={200}
      prefix={<Icon name="search" />}
      suffix={search && <IconButton name="times" tooltip="Clear search" onClick={() => go({ search: '' })} />}
      value={typed ?? search}
      onChange={(event) => setTyped(event.currentTarget.value)}
      onBlur={apply}
      // Enter hands the digits back to the verdicts.
      onKeyDown={(event) => event.key === 'Enter' && root.current?.focus()}
    />
  );
}

function Filters({ active }: { active: boolean }) {
  const { monitors, range } = useApp();
  const [address, go] = useAddress();
  const kpis = monitors.flatMap(({ name, kind, variables }) =>
    kind === 'kpi' && name === (address.monitor ?? name) ? variables.map(({ name }) => name) : [],
  );
  const picker = (key: 'monitor' | 'kpi', placeholder: string, names: string[]) =>
    names.length > 1 && (
      <Combobox
        isClearable
        placeholder={placeholder}
        options={[...new Set(names)].map((value) => ({ value }))}
        value={address[key] ?? null}
        onChange={(option) => go({ [key]: option?.value })}
      />
    );
  return (
    <>
      {picker(
        'monitor',
        'Any monitor',
        monitors.map(({ name }) => name),
      )}
      {picker('kpi', 'Any KPI', kpis)}
      <MultiCombobox
        placeholder="Any severity"
        options={optionsOf(SEVERITIES, ({ label }) => label).reverse()}
        value={address.severity}
        onChange={(options) => go({ severity: options.map(({ value }) => value) })}
      />
      <PeriodPicker placeholder={range ? "The dashboard's time range" : 'Any time'} />
      <Combobox
        isClearable
        placeholder="Default order"
        options={optionsOf(SORTS, String)}
        value={address.sort ?? null}
        onChange={(option) => go({ sort: option?.value })}
      />
      {active && (
        <Button size="sm" fill="text" onClick={() => go({ ...NO_FILTER, sort: undefined })}>
          Clear filters
        </Button>
      )}
    </>
  );
}
