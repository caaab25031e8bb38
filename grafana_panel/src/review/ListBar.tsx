import { Box, Dropdown, IconButton, Menu, RadioButtonGroup, Stack } from '@grafana/ui';
import type { PropsWithChildren } from 'react';

import { useApp } from '../app/context';
import type { ListName, Review } from './useReview';

const LISTS: Array<{ value: ListName; label: string }> = [
  { value: 'queue', label: 'Queue' },
  { value: 'held_back', label: 'Held back' },
  { value: 'reviewed', label: 'Reviewed' },
];

export function ListBar({ review, children }: PropsWithChildren<{ review: Review }>) {
  const { monitors } = useApp();
  const menu = (
    <Menu>
      {['', ...monitors.map(({ name }) => name)].map((only) => (
        <Menu.Item
          key={only}
          label={only || 'All monitors'}
          active={only === review.only}
          onClick={() => review.show({ only })}
        />
      ))}
    </Menu>
  );
  return (
    <Box padding={1} paddingBottom={children ? 0.5 : 1}>
      <Stack alignItems="center" justifyContent="space-between">
        <RadioButtonGroup
          size="sm"
          options={LISTS}
          value={review.view}
          onChange={(view) => review.show({ view })}
        />
        <Stack alignItems="center" flex="1 1 0" minWidth={0} justifyContent="flex-end">
          {children}
          {monitors.length > 1 && (
            <Dropdown overlay={menu}>
              <IconButton
                name="filter"
                variant={review.only ? 'primary' : 'secondary'}
                tooltip={review.only ? `Monitor: ${review.only}` : 'Choose a monitor'}
              />
            </Dropdown>
          )}
        </Stack>
      </Stack>
    </Box>
  );
}
