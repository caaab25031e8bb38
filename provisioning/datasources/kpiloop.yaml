# Written by `kpiloop provision` from kpiloop.yaml.
apiVersion: 1
datasources:
- name: kpiloop KPIs
  uid: kpiloop-kpis
  orgId: 1
  type: influxdb
  access: proxy
  url: http://localhost:8086
  jsonData:
    dbName: kpis
    httpMode: POST
    httpHeaderName1: Authorization
  secureJsonData:
    httpHeaderValue1: Token $KPILOOP_INFLUXDB_SECRET
- name: kpiloop alerts
  uid: kpiloop-alerts
  orgId: 1
  type: influxdb
  access: proxy
  url: http://localhost:8086
  jsonData:
    dbName: kpiloop
    httpMode: POST
    httpHeaderName1: Authorization
  secureJsonData:
    httpHeaderValue1: Token $KPILOOP_INFLUXDB_SECRET
