import { Alert, Box, Button, Icon, type IconName, LoadingPlaceholder, Stack, Text } from '@grafana/ui';
import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';

interface NoticeProps {
  icon: IconName;
  title: string;
  advice: string;
  children?: ReactNode;
}

/** What fills a view that has nothing to show. It fits a small panel, which Grafana's EmptyState does not. */
export function Notice({ icon, title, advice, children }: NoticeProps) {
  return (
    <Box display="flex" grow={1} justifyContent="center" alignItems="center" padding={2}>
      <Stack direction="column" alignItems="center" maxWidth={64}>
        <Text color="secondary">
          <Icon key={icon} name={icon} size="xxl" />
        </Text>
        <Text element="h3" variant="h5" textAlignment="center">
          {title}
        </Text>
        <Text element="p" color="secondary" textAlignment="center">
          {advice}
        </Text>
        {children}
      </Stack>
    </Box>
  );
}

export function Loading() {
  return (
    <Box display="flex" grow={1} justifyContent="center" alignItems="center" padding={2}>
      <LoadingPlaceholder text="Loading…" />
    </Box>
  );
}

/** What stands in for a query's data until it has some. */
export function Waiting({ query, what }: { query: UseQueryResult; what: string }) {
  return query.error ? (
    <Notice icon="exclamation-triangle" title={`Could not load ${what}`} advice={query.error.message}>
      <Button variant="secondary" onClick={() => query.refetch()}>
        Try again
      </Button>
    </Notice>
  ) : (
    <Loading />
  );
}

export function Failure({ title, error }: { title: string; error?: Error | null }) {
  return (
    error && (
      <div>
        <Alert severity="error" title={title} bottomSpacing={0}>
          {error.message}
        </Alert>
      </div>
    )
  );
}
