import { Stack, useTheme2 } from '@grafana/ui';

import { Hint } from '../common/layout';
import { colorOf, type Line } from './options';

export function Legend({ lines }: { lines: Line[] }) {
  const theme = useTheme2();
  return (
    <Stack columnGap={1.5} rowGap={0} shrink={0} wrap="wrap">
      {lines.map(({ label, color }) => (
        <Stack key={label} gap={0.5} alignItems="center">
          <span style={{ width: 14, height: 4, borderRadius: 2, background: colorOf(theme, color) }} />
          <Hint>{label}</Hint>
        </Stack>
      ))}
    </Stack>
  );
}
