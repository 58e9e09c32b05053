{{- if .Values.edge.enabled }}
{{- $edge := merge (dict "component" "edge") . }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "offramp.metadata" $edge | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "offramp.selector" $edge | nindent 6 }}
  template: {{- include "offramp.nodePod" $edge | nindent 4 }}
---
{{ include "offramp.nodeObjects" $edge }}
{{- end }}
