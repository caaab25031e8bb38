import { useLayoutEffect } from 'react';

import { useApp } from '../app/context';

const TYPING = 'input:not([type=checkbox], [type=radio]), textarea, select, [contenteditable], [role=dialog]';

/** Digits, which Grafana leaves free. On a dashboard they go to the panel under the pointer, else in focus. */
export function useKeys(actions: Record<string, (() => void) | false>) {
  const { embedded, root } = useApp();
  useLayoutEffect(() => {
    function press(event: KeyboardEvent) {
      const action = actions[event.key];
      const target = event.target as Element;
      const owner = document.querySelector('[data-kpiloop]:hover') ?? target.closest('[data-kpiloop]');
      const plain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
      if (action && plain && !target.closest(TYPING) && (!embedded || owner === root.current)) {
        event.preventDefault();
        // Focus may be on something that the action removes.
        root.current?.focus({ preventScroll: true });
        action();
      }
    }
    document.addEventListener('keydown', press);
    return () => document.removeEventListener('keydown', press);
  });
}
