import { SeriesIcon, Stack, useTheme2 } from '@grafana/ui';

import { Hint } from '../common/layout';
import { colorOf, type Line } from './options';

export function Legend({ lines }: { lines: Line[] }) {
  const theme = useTheme2();
  return (
    <Stack gap={1.5} shrink={0}>
      {lines.map(({ label, color }) => (
        <Stack key={label} gap={0.5} alignItems="center">
          <SeriesIcon color={colorOf(theme, color)} noMargin />
          <Hint>{label}</Hint>
        </Stack>
      ))}
    </Stack>
  );
}
