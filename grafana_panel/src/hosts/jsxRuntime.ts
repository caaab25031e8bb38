// Grafana shares react/jsx-runtime only from some patch releases of 12, and a bundled one breaks on the
// React 19 of Grafana 13. createElement works on all of them.
import { createElement, type ElementType, type Key } from 'react';

export { Fragment } from 'react';

export function jsx(type: ElementType, props: object, key?: Key) {
  return createElement(type, key === undefined ? props : { ...props, key });
}

export const jsxs = jsx;
