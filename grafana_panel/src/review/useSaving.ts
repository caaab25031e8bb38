import { useState } from 'react';

/** For a form that stays open until its verdict is accepted. `send` gives the reason if it is not. */
export function useSaving(onSaved: () => void) {
  const [state, setState] = useState<{ busy?: boolean; error?: Error }>({});
  async function save(send: () => Promise<string | undefined>) {
    setState({ busy: true });
    const fault = await send();
    setState({ error: fault ? new Error(fault) : undefined });
    if (!fault) {
      onSaved();
    }
  }
  return { ...state, save };
}
