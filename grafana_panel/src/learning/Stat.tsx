import { Box, Text } from '@grafana/ui';

import { Hint } from '../common/layout';

export function Stat({ label, value, note }: { label: string; value: string | number; note: string }) {
  return (
    <Box
      display="flex"
      direction="column"
      paddingX={1.5}
      paddingY={1}
      backgroundColor="secondary"
      borderRadius="default"
    >
      <Text variant="bodySmall" weight="medium">
        {label}
      </Text>
      <Text variant="h2">{value}</Text>
      <Hint>{note}</Hint>
    </Box>
  );
}
