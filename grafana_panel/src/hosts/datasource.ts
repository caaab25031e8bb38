import {
  arrayToDataFrame,
  type DataQuery,
  type DataQueryRequest,
  DataSourceApi,
  DataSourcePlugin,
  type ScopedVars,
} from '@grafana/data';
import { getBackendSrv, getTemplateSrv } from '@grafana/runtime';

import { About } from '../regions/About';
import { type Selection, Selector, type Variables } from '../regions/select';
import { byKey } from '../regions/tags';

type Query = DataQuery & Partial<Selection>;

interface Annotation {
  id: number;
  time: number;
  timeEnd: number;
  text: string;
  tags?: string[];
  dashboardUID?: string;
  data?: { kpiloop_hidden?: boolean } | null;
}

const LIMIT = 5000;
// A layer has one colour, but Grafana colours an annotation by its alert state: red, grey or yellow.
// A layer for each status would instead redraw every chart six times as often.
const STATES: Record<string, string> = {
  unreviewed: '',
  confirmed: 'alerting',
  modified: 'alerting',
  added: 'alerting',
  dismissed: 'no_data',
  planned: 'no_data',
  unclear: 'pending',
  summary: 'pending',
};

/** Gives a chart the annotations of its own series. It reads them from Grafana, as the user who looks. */
class RegionsSource extends DataSourceApi<Query> {
  annotations = { QueryEditor: About };
  /** The charts of one cell share a request. */
  private readonly loading = new Map<string, Promise<Annotation[]>>();

  async query({ targets: [target], range, scopedVars }: DataQueryRequest<Query>) {
    const selector = new Selector({ monitor: '', series: [], ...target }, variables(scopedVars));
    const found = await this.find(selector.tags(), range.from.valueOf(), range.to.valueOf());
    const regions = found.flatMap(({ id, time, timeEnd, text, tags = [], dashboardUID, data }) => {
      const newState = STATES[byKey(tags).get('status') ?? ''];
      // Grafana itself draws one that still belongs to a dashboard.
      const shown = newState !== undefined && !dashboardUID && !data?.kpiloop_hidden;
      return shown && selector.includes(tags) ? [{ id, time, timeEnd, text, tags, newState }] : [];
    });
    return { data: [arrayToDataFrame(regions)] };
  }

  async testDatasource() {
    await this.find(['kpiloop'], Date.now(), Date.now());
    return { status: 'success', message: "Grafana's annotations can be read." };
  }

  private find(tags: string[], from: number, to: number): Promise<Annotation[]> {
    const query = { tags, matchAny: true, from: Math.max(from, 1), to, type: 'annotation', limit: LIMIT };
    const key = JSON.stringify(query);
    const request =
      this.loading.get(key) ??
      getBackendSrv()
        .get<Annotation[]>('/api/annotations', query)
        .finally(() => this.loading.delete(key));
    this.loading.set(key, request);
    return request;
  }
}

function variables(scope: ScopedVars): Variables {
  const templates = getTemplateSrv();
  return {
    names(text) {
      let chosen: string[] | undefined;
      const plain = templates.replace(text, scope, (value: unknown) => (chosen = [value].flat().map(String)));
      return /^\$\{\w+\}$/.test(text) ? (chosen ?? `^(?:${plain})$`) : [plain];
    },
    pattern: (text) => templates.replace(text, scope, 'regex'),
    filters(variable) {
      const found = templates.getVariables().find(({ name }) => `\${${name}}` === variable);
      return (found?.type === 'adhoc' ? found.filters : []).map(({ key, operator, value }) => ({
        key: key.replace(/::tag$/, ''),
        operator,
        values: [operator.endsWith('~') ? value.replace(/^\/|\/$/g, '') : value],
      }));
    },
  };
}

export const plugin = new DataSourcePlugin(RegionsSource);
