{{/* It leaves room for the longest ending, in a name of 63 characters. */}}
{{- define "offramp.name" -}}
{{- $name := ternary .Release.Name (printf "%s-offramp" .Release.Name) (contains "offramp" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 52 -}}
{{- $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end }}

{{- define "offramp.secret" -}}
{{ .Values.existingSecret | default (printf "%s-keys" (include "offramp.name" .)) }}
{{- end }}

{{/* The rest take the chart's context with a "component": edge, cloud or manager. */}}

{{- define "offramp.selector" -}}
app.kubernetes.io/name: offramp
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "offramp.labels" -}}
{{ include "offramp.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "offramp.metadata" -}}
name: {{ include "offramp.name" . }}-{{ .component }}{{ .ending }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "offramp.labels" . | nindent 2 }}
{{- end }}

{{- define "offramp.pod" -}}
{{- $own := get .Values .component -}}
automountServiceAccountToken: false
# Their variables would begin with OFFRAMP_, as a node's settings do.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 8640
  runAsGroup: 8640
  fsGroup: 8640
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
{{- end }}

{{- define "offramp.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson (get .Values .component).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]{{ if .givesFolder }}, add: [CHOWN]{{ end }}}
  {{- if .givesFolder }}
  runAsNonRoot: false
  runAsUser: 0
  {{- end }}
{{- end }}
