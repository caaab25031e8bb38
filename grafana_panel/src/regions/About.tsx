import { Alert } from '@grafana/ui';

/** In place of a query editor, since a layer must agree with its charts' queries. */
export function About() {
  return (
    <Alert severity="info" title="kpiloop writes this layer from the queries of its charts">
      After you add a chart or change its query, run <code>kpiloop provision --dashboard UID --apply</code>.
    </Alert>
  );
}
