// Builds the Grafana plugin and the backend's own page into the Python package.
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';

import { build } from 'esbuild';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const OUT = '../plugin_backend/kpiloop/ui';
const PLUGINS = {
  '': 'src/hosts/app.tsx',
  'panel/': 'src/hosts/panel.tsx',
  'datasource/': 'src/hosts/datasource.ts',
};
const FROM_GRAFANA = [
  'react',
  'react-dom',
  '@emotion/css',
  '@grafana/data',
  '@grafana/runtime',
  '@grafana/ui',
];
// Where @grafana/ui's global styles look for each font.
const FONTS = {
  'inter/Inter-Regular': 'inter/files/inter-latin-400-normal',
  'inter/Inter-Medium': 'inter/files/inter-latin-500-normal',
  'roboto/L0xTDF4xlVMF-BfR8bXMIhJHg45mwgGEFl0_3vrtSM1J-gEPT5Ese6hmHSh0mQ':
    'roboto-mono/files/roboto-mono-latin-400-normal',
};

const common = {
  bundle: true,
  minify: true,
  target: 'es2022',
  loader: { '.css': 'text', '.svg': 'dataurl' },
  define: { 'process.env.NODE_ENV': '"production"' },
  legalComments: 'external',
  logLevel: 'warning',
};

async function buildPlugin() {
  const out = `${OUT}/plugin`;
  await cp('static/plugin', out, { recursive: true });

  const { version } = JSON.parse(await readFile('package.json', 'utf8'));
  const today = new Date().toISOString().slice(0, 10);
  for (const folder of Object.keys(PLUGINS)) {
    await cp('static/plugin/img', `${out}/${folder}img`, { recursive: true });
    const path = `${out}/${folder}plugin.json`;
    const text = await readFile(path, 'utf8');
    await writeFile(path, text.replace('%VERSION%', version).replace('%TODAY%', today));
  }

  // Grafana loads AMD, which esbuild does not write: wrap CommonJS, and hand it Grafana's libraries.
  const names = JSON.stringify(FROM_GRAFANA);
  await build({
    ...common,
    entryPoints: Object.entries(PLUGINS).map(([folder, source]) => ({ in: source, out: `${folder}module` })),
    outdir: out,
    format: 'cjs',
    sourcemap: 'linked',
    external: FROM_GRAFANA,
    alias: { 'react/jsx-runtime': './src/hosts/jsxRuntime.ts' },
    banner: {
      js: `define(${names},function(...given){const module={},require=(name)=>given[${names}.indexOf(name)];`,
    },
    footer: { js: 'return module.exports});' },
  });

  // Grafana's validator looks for each source by its path from src/, and passes over node_modules.
  for (const folder of Object.keys(PLUGINS)) {
    const path = `${out}/${folder}module.js.map`;
    const map = JSON.parse(await readFile(path, 'utf8'));
    map.sources = map.sources.map((source) =>
      source.replace(/^.*?\/node_modules\//, '../node_modules/').replace(/^.*\/grafana_panel\/src\//, './'),
    );
    await writeFile(path, JSON.stringify(map));
  }
}

async function buildPage() {
  const out = `${OUT}/page`;
  await cp('static/page', out, { recursive: true });
  await cp('static/plugin/img/logo.svg', `${out}/public/logo.svg`);
  await cp('node_modules/@grafana/ui/dist/public/img/icons', `${out}/public/build/img/icons`, {
    recursive: true,
  });
  await cp('node_modules/@grafana/ui/LICENSE_APACHE2', `${out}/public/build/img/icons/LICENSE`);
  for (const [name, source] of Object.entries(FONTS)) {
    const folder = `${out}/public/fonts/${name.split('/')[0]}`;
    await cp(`node_modules/@fontsource/${source}.woff2`, `${out}/public/fonts/${name}.woff2`);
    await cp(`node_modules/@fontsource/${source.split('/')[0]}/LICENSE`, `${folder}/LICENSE`);
  }
  await build({
    ...common,
    entryPoints: { page: 'src/hosts/page.tsx' },
    outdir: `${out}/public`,
    format: 'esm',
    external: ['./ReactMonacoEditor.mjs'], // a code editor that @grafana/ui loads lazily, and nothing here shows
    define: { ...common.define, global: 'globalThis' },
    // Else zod, inside @grafana/data, tries eval, which the page's security policy reports.
    banner: { js: 'globalThis.__zod_globalConfig={jitless:true};' },
  });
}

await rm(OUT, { recursive: true, force: true });
await Promise.all([buildPlugin(), buildPage()]);
