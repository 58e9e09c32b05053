image:
  repository: offramp
  tag: ""                 # The chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []         # As in a pod: [{name: ...}]

# A Secret with the entries admin, read and detect. With none, the chart makes one and keeps it over upgrades.
existingSecret: ""

# One node on each chosen machine.
edge:
  enabled: true
  # Settings and results are in a folder under this one, on the machine. With "", they last only as long as the pod.
  hostPath: /var/lib/offramp-pods
  offload: false          # Lets frames leave the machine for the cloud nodes
  fleet: {}               # More of its entry in the fleet file, such as budget and sources
  settings:               # A node's settings file
    drain_seconds: 5      # For Services to move away from a pod that is stopping
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {cpu: 2, memory: 1Gi}     # A node runs one thread for each core of its limit
  nodeSelector: {}
  tolerations: []
  volumes: []             # For models of your own
  volumeMounts: []

# A pool behind one Service.
cloud:
  enabled: true
  minReplicas: 1
  maxReplicas: 8
  targetCpuPercent: 60    # Of the request. A node gives up accuracy as it fills, so grow well before that.
  serviceType: ClusterIP
  fleet: {}
  settings:
    drain_seconds: 5
  resources:
    requests: {cpu: 2, memory: 512Mi}
    limits: {cpu: 2, memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  volumes: []
  volumeMounts: []

# offrampctl apply --watch
manager:
  enabled: true
  fleet: {}               # More of the fleet file, such as total and streams. Its nodes are added to the chart's.
  envFrom: []             # For a stream's url_env: [{secretRef: {name: ...}}]
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []

# Needs the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
