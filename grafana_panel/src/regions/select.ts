// Which of kpiloop's annotations belong on a chart.
import { byKey, decode, encode } from './tags';

export interface Condition {
  key: string;
  operator: string;
  values: string[];
}

/** What `kpiloop provision` read from a chart's queries. Values may hold dashboard variables. */
export interface Selection {
  monitor: string;
  /** A series is on the chart if it meets every condition of one of these lists. */
  series: Condition[][];
  /** Tags that all the monitor's series have, and its annotations leave out. */
  where?: Record<string, string>;
  /** Variables that must have one value, or else the chart's series cannot be told. */
  single?: string[];
  /** The ad hoc filter variables that apply to the chart. */
  adhoc?: string[];
}

export interface Variables {
  /** The names that a text stands for. A variable's custom "All" value is a pattern. */
  names(text: string): string[] | string;
  pattern(text: string): string;
  filters(variable: string): Condition[];
}

interface Test {
  key: string;
  /** The only tag values that pass, if they can be listed. */
  only?: string[];
  passes(value: string): boolean;
}

/** These concern every entity of their monitor. */
const EVERYWHERE = ['entity:(all)', 'status:summary'];
const WORKS = 'status:planned';
const MOST_TAGS = 50; // in one request's address

export class Selector {
  private readonly series: Test[][];

  constructor(
    private readonly selection: Selection,
    variables: Variables,
  ) {
    const { series, single = [], adhoc = [] } = selection;
    const known = single.map(variables.names).every((names) => Array.isArray(names) && names.length === 1);
    const filters = adhoc.flatMap(variables.filters);
    this.series = known ? series.map((all) => [...all, ...filters].map((one) => test(one, variables))) : [];
  }

  /** Every annotation that belongs has one of these tags. Asking for few keeps a large network's reply small. */
  tags(): string[] {
    const { monitor, where = {} } = this.selection;
    const narrowest = this.series.map(
      (tests) =>
        tests
          .flatMap(({ key, only }) =>
            only && key !== 'kpi' && !(key in where) ? [only.map((value) => `${key}:${value}`)] : [],
          )
          .sort((a, b) => a.length - b.length)[0],
    );
    const tags = [...new Set(narrowest.flatMap((some) => some ?? []))].sort();
    return narrowest.every(Boolean) && tags.length <= MOST_TAGS
      ? [...tags, ...EVERYWHERE, WORKS]
      : [`monitor:${monitor}`];
  }

  /** By the tags that it has now. Grafana 12 also finds an annotation by the tags that it once had. */
  includes(tags: string[]): boolean {
    const { monitor, where = {} } = this.selection;
    if (!tags.includes(`monitor:${monitor}`)) {
      return false;
    }
    const own = byKey([...tags, ...Object.entries(where).map(([key, name]) => `${key}:${encode(name)}`)]);
    const meets = (tests: Test[]) => {
      // A site's works name no cell. They cover a series that is known to be of that site.
      const covers =
        tags.includes(WORKS) && tests.some(({ key, only }) => own.has(key) && only?.length === 1);
      return tests.every(({ key, passes }) => {
        const value = own.get(key);
        return value === undefined ? key === 'kpi' || covers : passes(value); // with no KPI, it concerns them all
      });
    };
    return this.series.some((tests) => EVERYWHERE.some((tag) => tags.includes(tag)) || meets(tests));
  }
}

function test({ key, operator, values }: Condition, variables: Variables): Test {
  const wanted = operator.startsWith('=');
  const given = operator.endsWith('~') ? values.map(variables.pattern) : values.map(variables.names);
  const names = new Set(given.flatMap((one) => (Array.isArray(one) ? one.map(encode) : [])));
  try {
    const patterns = given.flatMap((one) => (Array.isArray(one) ? [] : new RegExp(one)));
    const matches = (value: string) => names.has(value) || patterns.some((one) => one.test(decode(value)));
    return {
      key,
      only: wanted && !patterns.length ? [...names] : undefined,
      passes: (value) => /^(=|!=|=~|!~)$/.test(operator) && matches(value) === wanted,
    };
  } catch {
    return { key, only: [], passes: () => false }; // a pattern that browsers cannot read
  }
}
