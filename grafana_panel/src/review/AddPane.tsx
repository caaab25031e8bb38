import { Button, Stack, Text } from '@grafana/ui';
import { useQuery } from '@tanstack/react-query';
import { useState } from 'react';

import { chartQuery } from '../api/queries';
import type { Series, Span } from '../api/types';
import { useApp, useMonitor } from '../app/context';
import { type Marking, SeriesCharts } from '../charts/SeriesCharts';
import { extent } from '../charts/spans';
import { Body, Footer } from '../common/layout';
import { addition, SeriesPicker } from '../common/SeriesPicker';
import { isValid, SpanFields } from '../common/SpanFields';
import { Notice, Waiting } from '../common/states';
import { DAY } from '../common/time';
import { KeyButton } from './KeyButton';
import { Rationale } from './Rationale';
import type { Review } from './useReview';

interface Props {
  from: Partial<Series>;
  review: Review;
  onClose: () => void;
}

export function AddPane({ from, review, onClose }: Props) {
  const { monitors } = useApp();
  const [series, setSeries] = useState({
    monitor: review.only || monitors[0].name,
    entity: '',
    variable: '',
    ...from,
  });
  const [window, setWindow] = useState<Span>();
  const [rationale, setRationale] = useState('');
  const monitor = useMonitor(series.monitor);
  const named = Boolean(series.entity && series.variable);

  function save() {
    const draft = { ...addition(series, monitor), window, rationale: rationale.trim() };
    review.give(`Added: ${series.entity} · ${series.variable}`, [draft]);
    onClose();
  }

  return (
    <>
      <Body>
        <Stack wrap="wrap" alignItems="center" justifyContent="space-between">
          <Text element="h2" variant="h5" weight="medium">
            Add an anomaly
          </Text>
          <SeriesPicker series={series} onChange={setSeries} />
        </Stack>
        {named ? (
          <Latest key={series.entity} series={series} marking={{ window, onChange: setWindow }} />
        ) : (
          <Notice
            icon="chart-line"
            title="Choose a series"
            advice="Then drag on its chart over what was missed."
          />
        )}
      </Body>
      <Footer>
        <SpanFields span={window} onChange={setWindow} />
        <Rationale monitor={series.monitor} text={rationale} onChange={setRationale}>
          <KeyButton
            variant="primary"
            label="Save anomaly"
            digit={1}
            disabled={!named || !isValid(window)}
            onPress={save}
          />
          <Button variant="secondary" fill="outline" onClick={onClose}>
            Cancel
          </Button>
        </Rationale>
      </Footer>
    </>
  );
}

/** The dashboard's time range, or else the entity's last week. */
function Latest({ series, marking }: { series: Series; marking: Marking }) {
  const { api, range } = useApp();
  const query = useQuery({ ...chartQuery(api, series), enabled: !range });
  const all = query.data && extent(query.data);
  const recent = range ?? (all && { start: Math.max(all.start, all.end - 7 * DAY), end: all.end });
  if (recent) {
    return (
      <SeriesCharts series={series} recent={{ start: recent.start, end: recent.end }} marking={marking} />
    );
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
