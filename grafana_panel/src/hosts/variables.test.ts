import assert from 'node:assert/strict';
import { test } from 'node:test';

import { chosenValues } from './variables';

const CHOSEN: Record<string, string> = { Cell: 'c1', a: 'c2', b: 'N2 (old), east', site: '$__all' };
const interpolate = (text: string) =>
  text.replace(
    /\$\{(\w+):queryparam\}/,
    (_, name) => `var-${name}=${encodeURIComponent(CHOSEN[name] ?? '')}`,
  );
const listing = [
  { name: 'a', query: 'SHOW TAG VALUES FROM pm WITH KEY = "cell"' },
  { name: 'b', query: { query: 'schema.tagValues(bucket: "pm", tag: "cell")' } },
];

test('a variable is found by its name in any case, or else by the tag that it lists', () => {
  assert.deepEqual(chosenValues('cell', [...listing, { name: 'Cell' }], interpolate), ['c1']);
  assert.deepEqual(chosenValues('cell', listing, interpolate), ['c2', 'N2 (old), east']);
});

test('All, or no such variable, chooses nothing', () => {
  assert.deepEqual(chosenValues('site', [{ name: 'site' }], interpolate), []);
  assert.deepEqual(chosenValues('site', listing, interpolate), []);
});
