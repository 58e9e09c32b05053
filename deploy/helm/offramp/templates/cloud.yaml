{{- if .Values.cloud.enabled }}
{{- $cloud := merge (dict "component" "cloud") . }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "offramp.metadata" $cloud | nindent 2 }}
spec:
  # It has no replicas, so that an upgrade does not undo the autoscaler's work.
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "offramp.selector" $cloud | nindent 6 }}
  template: {{- include "offramp.nodePod" $cloud | nindent 4 }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "offramp.metadata" $cloud | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "offramp.name" . }}-cloud}
  minReplicas: {{ .Values.cloud.minReplicas }}
  maxReplicas: {{ .Values.cloud.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.cloud.targetCpuPercent }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "offramp.metadata" $cloud | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "offramp.selector" $cloud | nindent 6 }}
---
{{ include "offramp.nodeObjects" $cloud }}
{{- end }}
