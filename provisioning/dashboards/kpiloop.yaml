# Written by `kpiloop provision` from kpiloop.yaml. Digest: 37ab7150a872
apiVersion: 1
providers:
- name: kpiloop
  orgId: 1
  type: file
  folder: kpiloop
  options:
    path: /etc/grafana/provisioning/kpiloop-dashboards
