import type { Works } from '../api/types';

/** What works mute, in words. */
export function scopeOf({ tags, variable }: Pick<Works, 'tags'> & { variable?: string | null }): string {
  const where = Object.entries(tags).map(([key, value]) => `${key} ${value}`);
  return `${variable || 'any KPI'} ${where.length ? `on ${where.join(', ')}` : 'anywhere'}`;
}
