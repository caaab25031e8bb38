import assert from 'node:assert/strict';
import { test } from 'node:test';

import { type Condition, type Selection, Selector } from './select';
import { decode, encode } from './tags';

const REGIONS = {
  drops: ['cell:A1', 'site:A', 'kpi:drops'],
  traffic: ['cell:A1', 'site:A', 'kpi:traffic'],
  longer: ['cell:A10', 'site:A', 'kpi:drops'],
  odd: ['cell:N2 (old)%3Ab', 'site:N', 'kpi:drops'],
  silent: ['cell:A1', 'site:A'],
  works: ['site:A', 'status:planned'],
  feed: ['entity:(all)'],
};
const is = (key: string, value: string, operator = '='): Condition => ({ key, operator, values: [value] });

/** Those that Grafana would find by the selector's tags, and that it then keeps. */
function shown(series: Condition[], chosen: string[] | string = [], others: Partial<Selection> = {}) {
  const selector = new Selector(
    { monitor: 'lte', series: [series], ...others },
    {
      names: (text) => (text === '${c}' ? chosen : [text]),
      pattern: (text) => text,
      filters: () => [is('cell', 'A10')],
    },
  );
  assert.equal(selector.includes(['monitor:other', ...REGIONS.drops]), false);
  return Object.entries(REGIONS)
    .map(([name, tags]) => [name, ['monitor:lte', ...tags]] as [string, string[]])
    .filter(([, tags]) => selector.tags().some((tag) => tags.includes(tag)) && selector.includes(tags))
    .map(([name]) => name)
    .join(' ');
}

test('a chart gets the regions of its own cells and KPI', () => {
  const chart = [is('cell', '${c}'), is('kpi', 'drops')];
  assert.equal(shown(chart, ['A1']), 'drops silent feed');
  assert.equal(shown(chart, ['A10', 'N2 (old):b']), 'longer odd feed');
  assert.equal(shown(chart, '^(?:N.*)$'), 'odd feed');
  assert.equal(shown([is('cell', '^A', '!~')]), 'odd feed');
  assert.equal(shown([is('kpi', 'drops')], [], { adhoc: ['${filters}'] }), 'longer feed');
});

test('where its series cannot be told, it gets none', () => {
  assert.equal(shown([is('cell', '${c}')], ['A1', 'A10'], { single: ['${c}'] }), '');
  assert.equal(shown([is('cell', '(?P<x>A)', '=~')]), 'feed');
});

test("a site's works show on a cell only if the chart names that one site", () => {
  const chart = [is('cell', 'A10'), is('site', '${c}')];
  assert.equal(shown(chart, ['A']), 'longer works feed');
  assert.equal(shown(chart, ['A', 'N']), 'longer feed');
  assert.equal(shown(chart, ['N']), 'feed');
});

test('names are encoded as the backend encodes them', () => {
  assert.equal(encode(' a:b%41 5% '), '%20a%3Ab%2541 5%%20');
  assert.equal(decode(encode(' a:b%41 5% ')), ' a:b%41 5% ');
  assert.equal(encode(`x${'é'.repeat(60)}`), `x${'é'.repeat(38)}%~938975acae22819f9e94`);
});
