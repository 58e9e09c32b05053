{{- if and .Values.edge.offload (not (and .Values.cloud.enabled .Values.manager.enabled)) }}
{{- fail "edge.offload needs cloud.enabled and manager.enabled" }}
{{- end }}
{{- if .Values.manager.enabled }}
{{- $manager := merge (dict "component" "manager") . }}
{{- $name := include "offramp.name" . }}
{{- $nodes := list }}
{{- range $component := list "edge" "cloud" }}
  {{- $own := get $.Values $component }}
  {{- $entry := dict "name" $component "discover" true "key_file" "/run/secrets/offramp/admin" }}
  {{- $_ := set $entry "url" (printf "http://%s-%s-pods.%s.svc:8640" $name $component $.Release.Namespace) }}
  {{- if $own.offload }}
    {{- $_ := set $entry "offload" (list "cloud") }}
  {{- end }}
  {{- if eq $component "cloud" }}
    {{- $_ := set $entry "in_total" false }}
    {{- $_ := set $entry "peer_url" (printf "http://%s-cloud.%s.svc:8640" $name $.Release.Namespace) }}
    {{- $_ := set $entry "peer_key_file" "/run/secrets/offramp/detect" }}
  {{- end }}
  {{- if $own.enabled }}
    {{- $nodes = append $nodes (mergeOverwrite $entry $own.fleet) }}
  {{- end }}
{{- end }}
{{- $fleet := deepCopy .Values.manager.fleet }}
{{- $_ := set $fleet "nodes" (concat $nodes ($fleet.nodes | default list)) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "offramp.metadata" $manager | nindent 2 }}
data:
  fleet.yaml: | {{- toYaml $fleet | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "offramp.metadata" $manager | nindent 2 }}
spec:
  replicas: 1
  # Two managers with different files would undo each other's changes.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "offramp.selector" $manager | nindent 6 }}
  template:
    metadata:
      labels: {{- include "offramp.labels" $manager | nindent 8 }}
    spec:
      {{- include "offramp.pod" $manager | nindent 6 }}
      containers:
        - name: manager
          {{- include "offramp.container" $manager | nindent 10 }}
          command: [offrampctl]
          args: [apply, --fleet, /fleet/fleet.yaml, --watch]
          envFrom: {{ toJson .Values.manager.envFrom }}
          volumeMounts:
            - {name: fleet, mountPath: /fleet, readOnly: true}
            - {name: keys, mountPath: /run/secrets/offramp, readOnly: true}
      volumes:
        - {name: fleet, configMap: {name: {{ $name }}-manager}}
        - {name: keys, secret: {secretName: {{ include "offramp.secret" . | quote }}, defaultMode: 0440}}
{{- end }}
