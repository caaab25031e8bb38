import { Badge, Button } from '@grafana/ui';

import { formatMoment } from '../common/format';
import { Hint } from '../common/layout';
import { usePending } from '../outbox/OutboxStrip';
import { useApp } from './context';

export function DemoControls({ busy, onAdvance }: { busy: boolean; onAdvance: () => void }) {
  const { session, timeZone, size } = useApp();
  const unsent = usePending().some(({ refused }) => !refused);
  return (
    <>
      {session.simulated && <Badge color="blue" text={size.width > 1100 ? 'Simulated data' : 'Simulated'} />}
      {session.can_advance && size.width > 1100 && <Hint>{formatMoment(session.now, timeZone)}</Hint>}
      {session.can_advance && (
        <Button
          size="sm"
          variant="secondary"
          icon="forward"
          title="Learn from your verdicts, then detect on the next day"
          disabled={busy || unsent}
          onClick={onAdvance}
        >
          {busy ? 'Advancing…' : 'Advance a day'}
        </Button>
      )}
    </>
  );
}
