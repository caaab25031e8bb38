import { Stack, Text } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { chartQuery, entitiesQuery } from '../api/queries';
import type { Series, Span } from '../api/types';
import { useAddress } from '../app/address';
import { useApp, useMonitor, useRoom } from '../app/context';
import { SeriesCharts } from '../charts/SeriesCharts';
import { extent } from '../charts/spans';
import { type Marking, useZoom } from '../charts/useZoom';
import { Body, CancelButton, Footer } from '../common/layout';
import { addition, SeriesPicker } from '../common/SeriesPicker';
import { isValid, SpanFields } from '../common/SpanFields';
import { Failure, Notice, Waiting } from '../common/states';
import { DAY } from '../common/time';
import { KeyButton } from './KeyButton';
import { Rationale } from './Rationale';
import type { Review } from './useReview';
import { useSaving } from './useSaving';

/** What the reviewer was looking at when they chose Add. */
export type Origin = Partial<Series> & { span?: Span };

interface Props {
  from: Origin;
  review: Review;
  onClose: () => void;
}

/** The dashboard's entity and KPI where it has chosen one, and otherwise those that were on screen. */
function useFirstSeries(from: Origin): Series {
  const { api, chosen = () => [] } = useApp();
  const [address] = useAddress();
  const { name, tags, variables } = useMonitor(from.monitor ?? address.monitor);
  const only = (values: string[]) => (values.length === 1 ? values[0] : undefined);
  const search = tags.map((key) => only(chosen(key))).find(Boolean);
  const { data = [] } = useQuery({ ...entitiesQuery(api, name, search ?? ''), enabled: Boolean(search) });
  const matching = data.filter((one) =>
    tags.every((key) => !chosen(key).length || chosen(key).includes(one.tags[key] ?? '')),
  );
  const kpi = variables.find((one) => one.name === (address.kpi ?? only(chosen('kpi'))));
  return {
    monitor: name,
    entity: (search && only(matching.map((one) => one.name))) ?? from.entity ?? '',
    variable: kpi?.name ?? from.variable ?? variables[0]?.name ?? '',
  };
}

export function AddPane({ from, review, onClose }: Props) {
  const { range } = useApp();
  const { narrow } = useRoom();
  const [picked, setSeries] = useState<Series>();
  const first = useFirstSeries(from);
  const series = picked ?? first;
  const [window, setWindow] = useState<Span>();
  const { save, busy, error } = useSaving(onClose);
  const monitor = useMonitor(series.monitor);
  const named = Boolean(series.entity && series.variable);
  // Each flight has a time of its own, where all cells share one.
  const sameTime =
    series.monitor === from.monitor && (monitor.kind === 'kpi' || series.entity === from.entity);
  const add = () =>
    review.add(`Added: ${series.entity} · ${series.variable}`, { ...addition(series, monitor), window });

  return (
    <>
      <Body>
        <Stack wrap="wrap" alignItems="center" justifyContent="space-between">
          <Text element="h2" variant="h5" weight="medium">
            {narrow ? 'Add' : 'Add an anomaly'}
          </Text>
          <SeriesPicker series={series} onChange={setSeries} />
        </Stack>
        {named ? (
          <Charts
            key={series.entity}
            series={series}
            span={(sameTime && from.span) || range}
            marking={{ window, onChange: setWindow }}
          />
        ) : (
          <Notice
            icon="chart-line"
            title="Choose a series"
            advice="Then drag on its chart over what was missed."
          />
        )}
      </Body>
      <Footer>
        <Failure title="Not saved" error={error} />
        <SpanFields span={window} onChange={setWindow} />
        <Rationale review={review} monitor={series.monitor}>
          <KeyButton
            variant="primary"
            label="Save anomaly"
            digit={1}
            disabled={busy || !named || !isValid(window)}
            onPress={() => save(add)}
          />
          <CancelButton onClick={onClose} />
        </Rationale>
      </Footer>
    </>
  );
}

/** With no span, the entity's last week. */
function Charts({ series, span, marking }: { series: Series; span?: Span; marking: Marking }) {
  const query = useQuery({ ...chartQuery(useApp().api, series), enabled: !span });
  const all = query.data && extent(query.data);
  const recent = span ?? (all && { start: Math.max(all.start, all.end - 7 * DAY), end: all.end });
  const zoom = useZoom(recent ?? { start: 0, end: 0 }, marking, useMonitor(series.monitor).step);
  if (recent) {
    return <SeriesCharts history series={series} zoom={zoom} marking={marking} />;
  }
  return query.data ? (
    <Notice
      icon="search"
      title="This series has no recent samples"
      advice="Choose another, or type the times."
    />
  ) : (
    <Waiting query={query} what="this series" />
  );
}
