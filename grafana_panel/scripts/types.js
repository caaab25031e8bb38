// Writes the API's types from the backend's OpenAPI spec. With --check, fails if they are out of date.
// With --stdin, it reads the spec instead of starting Python.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';

import generate, { astToString } from 'openapi-typescript';

const TARGET = new URL('../src/api/schema.d.ts', import.meta.url);

const PRINT = 'import json; from kpiloop.api.app import App; print(json.dumps(App().api_doc))';

const spec = process.argv.includes('--stdin')
  ? readFileSync(0, 'utf8')
  : execFileSync(process.env.PYTHON ?? 'python', ['-c', PRINT], { encoding: 'utf8' });
const types = astToString(await generate(JSON.parse(spec), { defaultNonNullable: false }));
const text = `// Generated from the backend's OpenAPI spec by \`npm run types\`. Do not edit.\n\n${types}`;

if (!process.argv.includes('--check')) {
  writeFileSync(TARGET, text);
} else if (readFileSync(TARGET, 'utf8') !== text) {
  console.error('src/api/schema.d.ts does not match the API. Run `npm run types`.');
  process.exit(1);
}
