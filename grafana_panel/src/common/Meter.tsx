import { useTheme2 } from '@grafana/ui';

export function Meter({ share }: { share: number }) {
  const { colors } = useTheme2();
  return (
    <svg aria-hidden width={40} height={6}>
      <rect width="100%" height={6} rx={3} fill={colors.border.medium} />
      <rect width={`${100 * share}%`} height={6} rx={3} fill={colors.primary.border} />
    </svg>
  );
}
