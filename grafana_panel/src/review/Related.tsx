import { css } from '@emotion/css';
import { useQuery } from '@tanstack/react-query';

import { diagnosisQuery } from '../api/queries';
import type { Diagnosis, Member, Region, Span } from '../api/types';
import { useApp } from '../app/context';
import { AXIS } from '../charts/options';
import { ChartPlot } from '../charts/SeriesPlot';
import { Hint, Section } from '../common/layout';

/** The last one stays on screen while another span of the same anomaly loads. */
export function useDiagnosis(
  incident: number,
  member: Member | undefined,
  span: Span,
): Diagnosis | undefined {
  return useQuery({
    ...diagnosisQuery(useApp().api, incident, member?.id ?? 0, span),
    enabled: Boolean(member),
    placeholderData: (old, query) => (query?.queryKey[2] === member?.id ? old : undefined),
  }).data;
}

interface Props {
  member: Member;
  marked: Region;
  span: Span;
  related: Diagnosis['related'];
}

/** The entity's other KPIs that moved, and the same KPI on its neighbours, on the main chart's time axis. */
export function Related({ member, marked, span, related }: Props) {
  const own = related.filter(({ entity }) => entity === member.entity);
  const others = related.filter(({ entity }) => entity !== member.entity);
  const rows = (title: string, some: Props['related'], name: 'entity' | 'variable') =>
    some.length > 0 && (
      <Section title={title}>
        {some.map((one) => (
          <div key={one[name]} className={row}>
            <div className={label}>
              <Hint>{`${one[name]} ${one.change}`}</Hint>
            </div>
            <ChartPlot slim chart={one.chart} span={span} height={SLIM} marked={marked} />
          </div>
        ))}
      </Section>
    );
  return (
    <div>
      {rows(`Also on ${member.entity}`, own, 'variable')}
      {rows(`${others[0]?.variable} on its neighbours`, others, 'entity')}
    </div>
  );
}

const SLIM = 38;
const row = css({ display: 'flex', flexDirection: 'column' });
const label = css({ paddingLeft: AXIS, lineHeight: 1, whiteSpace: 'nowrap', overflow: 'hidden' });
