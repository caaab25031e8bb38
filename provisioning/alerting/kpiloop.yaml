# Written by `kpiloop provision` from kpiloop.yaml. Digest: eac73e0659db
apiVersion: 1
groups:
- orgId: 1
  name: kpiloop
  folder: kpiloop
  interval: 10s
  rules:
  - uid: kpiloop-anomaly
    title: KPI anomaly
    condition: Firing
    for: 0s
    noDataState: OK
    execErrState: KeepLast
    annotations:
      summary: '{{ $values.Words.Labels.summary }}'
      description: '{{ $values.Words.Labels.description }}'
      similar: '{{ with $values.Words.Labels.similar }}{{ . }}{{ end }}'
      review: http://localhost:3000/a/kpiloop-review-app?orgId=1{{ if match "^[0-9]+$" (index $labels "incident") }}&incident={{ $labels.incident }}{{ end }}
    data:
    - refId: FiringQuery
      datasourceUid: kpiloop-alerts
      relativeTimeRange:
        from: 3600
        to: 2
      model:
        refId: FiringQuery
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("firing") FROM "kpiloop_pages" WHERE $timeFilter GROUP BY "monitor", "group", "incident", "severity"
    - refId: Firing
      datasourceUid: __expr__
      model:
        refId: Firing
        type: reduce
        reducer: last
        expression: FiringQuery
    - refId: WordsQuery
      datasourceUid: kpiloop-alerts
      relativeTimeRange:
        from: 3600
        to: 2
      model:
        refId: WordsQuery
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("current") FROM (SELECT last("current") AS "current" FROM "kpiloop_pages" WHERE $timeFilter GROUP BY *) WHERE "current" = 1 GROUP BY *
    - refId: Words
      datasourceUid: __expr__
      model:
        refId: Words
        type: reduce
        reducer: last
        expression: WordsQuery
  - uid: kpiloop-quiet
    title: kpiloop is quiet
    condition: Quiet
    for: 1m
    noDataState: Alerting
    execErrState: Alerting
    labels:
      severity: high
    annotations:
      summary: kpiloop is not reporting on {{ with index $labels "monitor" }}the monitor {{ . }}{{ else }}any monitor{{ end }}, so anomalies are not paged.
      description: It has stopped, its cycles fail, or InfluxDB is down. Run `kpiloop check`.
      review: http://localhost:3000/a/kpiloop-review-app?orgId=1
    data:
    - refId: QuietQuery
      datasourceUid: kpiloop-alerts
      relativeTimeRange:
        from: 604800
        to: 2
      model:
        refId: QuietQuery
        rawQuery: true
        resultFormat: time_series
        query: SELECT last("quiet") FROM "kpiloop_heartbeats" WHERE $timeFilter GROUP BY "monitor"
    - refId: Quiet
      datasourceUid: __expr__
      model:
        refId: Quiet
        type: reduce
        reducer: last
        expression: QuietQuery
