import js from '@eslint/js';
import hooks from 'eslint-plugin-react-hooks';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default [
  js.configs.recommended,
  ...typescript.configs.strict,
  hooks.configs['recommended-latest'],
  { files: ['*.js', 'scripts/*.js'], languageOptions: { globals: globals.node } },
  {
    rules: {
      eqeqeq: ['error', 'smart'],
      'no-restricted-syntax': [
        'error',
        {
          selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"], Identifier[name="innerHTML"]',
          message: 'Names and rationales are text, never markup.',
        },
      ],
    },
  },
  {
    files: ['src/**'],
    ignores: ['src/hosts/**'],
    rules: {
      'no-restricted-imports': [
        'error',
        { name: '@grafana/runtime', message: 'The UI also runs without Grafana: go through its Host.' },
      ],
    },
  },
];
