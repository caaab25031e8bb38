# Written by `kpiloop provision` from kpiloop.yaml. Digest: 507acbd19543
apiVersion: 1
datasources:
- name: kpiloop KPIs
  orgId: 1
  access: proxy
  type: influxdb
  uid: kpiloop-kpis
  url: http://localhost:8086
  jsonData:
    dbName: kpis
    httpMode: POST
    httpHeaderName1: Authorization
  secureJsonData:
    httpHeaderValue1: Token $KPILOOP_INFLUXDB_SECRET
- name: kpiloop alerts
  orgId: 1
  access: proxy
  type: influxdb
  uid: kpiloop-alerts
  url: http://localhost:8086
  jsonData:
    dbName: kpiloop
    httpMode: POST
    httpHeaderName1: Authorization
  secureJsonData:
    httpHeaderValue1: Token $KPILOOP_INFLUXDB_SECRET
- name: kpiloop regions
  orgId: 1
  access: proxy
  type: kpiloop-regions-datasource
  uid: kpiloop-regions
