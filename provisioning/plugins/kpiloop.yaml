# Written by `kpiloop provision` from kpiloop.yaml. Digest: dc3ce8652fc3
apiVersion: 1
apps:
- type: kpiloop-review-app
  org_id: 1
  jsonData:
    backendUrl: http://localhost:8765
  secureJsonData:
    token: $KPILOOP_TOKEN
