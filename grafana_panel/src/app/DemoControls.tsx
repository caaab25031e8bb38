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
      <Badge color="blue" text="Simulated data" />
      {size.width > 800 && <Hint>{formatMoment(session.now, timeZone)}</Hint>}
      {session.can_advance && (
        <Button
          size="sm"
          variant="secondary"
          icon={busy ? 'spinner' : 'forward'}
          title="Learn from your verdicts, then detect on the next day"
          disabled={busy || unsent}
          onClick={onAdvance}
        >
          Advance a day
        </Button>
      )}
    </>
  );
}
