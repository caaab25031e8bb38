# Written by `kpiloop provision` from kpiloop.yaml.
apiVersion: 1
providers:
- name: kpiloop
  orgId: 1
  type: file
  folder: kpiloop
  options:
    path: /etc/grafana/provisioning/kpiloop-dashboards
