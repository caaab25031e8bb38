import { useState } from 'react';

/** A switch that this browser remembers. It starts off. */
export function useSetting(name: string): [boolean, (on: boolean) => void] {
  const key = `kpiloop.${name}`;
  const [on, setOn] = useState(() => localStorage.getItem(key) === 'true');
  return [
    on,
    (value) => {
      setOn(value);
      localStorage.setItem(key, String(value));
    },
  ];
}
