{{/* What edge and cloud nodes have in common. */}}

{{- define "offramp.nodePod" -}}
{{- $own := get .Values .component -}}
metadata:
  labels: {{- include "offramp.labels" . | nindent 4 }}
  annotations:
    # A node reads its settings only at the start.
    checksum/settings: {{ toJson $own.settings | sha256sum | quote }}
spec:
  {{- include "offramp.pod" . | nindent 2 }}
  {{- if $own.hostPath }}
  # Kubernetes makes a host's folder for root, and fsGroup does not apply to it.
  initContainers:
    - name: give-folder
      {{- include "offramp.container" (merge (dict "givesFolder" true) .) | nindent 6 }}
      command: [chown, "8640:8640", /var/lib/offramp]
      volumeMounts: [{name: state, mountPath: /var/lib/offramp}]
  {{- end }}
  containers:
    - name: node
      {{- include "offramp.container" . | nindent 6 }}
      args: [serve, --config, /etc/offramp/offramp.yaml]
      env:
        - name: OFFRAMP_NAME
          valueFrom: {fieldRef: {fieldPath: {{ eq .component "edge" | ternary "spec.nodeName" "metadata.name" }}}}
        - {name: OFFRAMP_ADMIN_KEY_FILE, value: /run/secrets/offramp/admin}
        - {name: OFFRAMP_READ_KEY_FILE, value: /run/secrets/offramp/read}
        - {name: OFFRAMP_DETECT_KEY_FILE, value: /run/secrets/offramp/detect}
      ports:
        - {name: http, containerPort: 8640}
        - {name: grpc, containerPort: 8641}
      startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 120}
      livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
      readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 3, timeoutSeconds: 3}
      volumeMounts:
        - {name: state, mountPath: /var/lib/offramp}
        - {name: settings, mountPath: /etc/offramp, readOnly: true}
        - {name: keys, mountPath: /run/secrets/offramp, readOnly: true}
        - {name: temporary, mountPath: /tmp}
        {{- range $own.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: state
      {{- if $own.hostPath }}
      hostPath:
        path: {{ printf "%s/%s_%s" $own.hostPath .Release.Namespace .Release.Name | quote }}
        type: DirectoryOrCreate
      {{- else }}
      emptyDir: {}
      {{- end }}
    - {name: settings, configMap: {name: {{ include "offramp.name" . }}-{{ .component }}}}
    - {name: keys, secret: {secretName: {{ include "offramp.secret" . | quote }}, defaultMode: 0440}}
    - {name: temporary, emptyDir: {}}
    {{- range $own.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- define "offramp.nodeObjects" -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "offramp.metadata" . | nindent 2 }}
data:
  offramp.yaml: {{ toYaml (get .Values .component).settings | quote }}
---
# For clients.
apiVersion: v1
kind: Service
metadata: {{- include "offramp.metadata" . | nindent 2 }}
spec:
  {{- if eq .component "edge" }}
  # A pod's frames stay on its machine.
  internalTrafficPolicy: Local
  {{- else }}
  type: {{ .Values.cloud.serviceType }}
  {{- end }}
  selector: {{- include "offramp.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8640, targetPort: http, appProtocol: http}
    - {name: grpc, port: 8641, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
# For the manager, which finds each pod by this name.
apiVersion: v1
kind: Service
metadata: {{- include "offramp.metadata" (merge (dict "ending" "-pods") .) | nindent 2 }}
spec:
  clusterIP: None
  # A pod that is cut off still draws power, so it must stay listed for its share to stay reserved.
  publishNotReadyAddresses: true
  selector: {{- include "offramp.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8640, targetPort: http}
{{- end }}
