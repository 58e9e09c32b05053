apiVersion: 1
providers:
  - name: offramp
    type: file
    options: {path: /dashboards}
