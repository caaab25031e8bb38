import { Button, ConfirmModal, FilterInput, Stack } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { useAction } from '../api/queries';
import type { Learnt } from '../api/types';
import { NO_FILTER, useAddress } from '../app/address';
import { useApp } from '../app/context';
import { count, formatMoment } from '../common/format';
import { Hint, Section } from '../common/layout';
import { Failure } from '../common/states';
import { Table } from '../common/Table';
import { verdictBy } from '../common/words';

const FEW = 8;

const standing = ({ verdicts }: Learnt) => verdicts.filter(({ undone }) => !undone);

/** What the model version in use does differently, each with the verdicts that taught it. */
export function LearntList({ monitor }: { monitor: string }) {
  const { api, session } = useApp();
  const { data, error } = useQuery({ queryKey: ['learnt', monitor], queryFn: () => api.learnt(monitor) });
  const [search, setSearch] = useState('');
  const [opened, setOpened] = useState<string>();
  const [asked, setAsked] = useState<Learnt>();
  const takeBack = useAction(async (learnt: Learnt) => {
    for (const { id } of standing(learnt)) {
      await api.undo(id);
    }
    await api.update(monitor);
  });

  const words = search.toLowerCase().split(/\s+/);
  const rows = data?.filter(({ text }) => words.every((word) => text.toLowerCase().includes(word))) ?? [];
  const actions = (learnt: Learnt) => (
    <Stack gap={0} justifyContent="flex-end" wrap="wrap">
      <Button
        size="sm"
        fill="text"
        aria-expanded={opened === learnt.text}
        onClick={() => setOpened(opened === learnt.text ? undefined : learnt.text)}
      >
        Verdicts
      </Button>
      {session.can_review && (
        <Button size="sm" fill="text" disabled={takeBack.isPending} onClick={() => setAsked(learnt)}>
          Take back
        </Button>
      )}
    </Stack>
  );
  return (
    <Section
      title="What it has learnt"
      aside={
        (data?.length ?? 0) > FEW && (
          <FilterInput
            width={28}
            escapeRegex={false}
            placeholder="Search cell or KPI"
            value={search}
            onChange={setSearch}
          />
        )
      }
    >
      <Failure title="This list is out of date" error={error} />
      <Failure title="It was not fully taken back" error={takeBack.error} />
      {data?.length === 0 && <Hint>Nothing yet. Each update learns from the verdicts given before it.</Hint>}
      {rows.length > 0 && (
        <Table
          label="What it has learnt"
          rows={rows}
          columns={[
            {
              header: '',
              kind: 'prose',
              cell: (learnt) => (
                <>
                  {learnt.text}
                  {opened === learnt.text && <TaughtBy {...learnt} />}
                </>
              ),
            },
            { header: '', kind: 'number', cell: actions },
          ]}
        />
      )}
      {asked && (
        <ConfirmModal
          isOpen
          title="Take this back?"
          body={asked.text}
          description={`This undoes ${count(standing(asked).length, 'verdict')}, and runs an update. Their incidents may return to the queue.`}
          confirmText="Take back"
          confirmButtonVariant="primary"
          onConfirm={() => {
            takeBack.mutate(asked);
            setAsked(undefined);
          }}
          onDismiss={() => setAsked(undefined)}
        />
      )}
    </Section>
  );
}

function TaughtBy({ verdicts }: Learnt) {
  const { timeZone } = useApp();
  const [, go] = useAddress();
  return verdicts.map((verdict) => (
    <div key={verdict.id}>
      <Button
        size="sm"
        fill="text"
        onClick={() => go({ ...NO_FILTER, view: 'reviewed', incident: verdict.incident })}
      >
        {`${verdictBy({ verdict })}, ${formatMoment(verdict.at, timeZone)}`}
      </Button>
      <Hint>{verdict.undone ? 'Undone' : verdict.rationale}</Hint>
    </div>
  ));
}
