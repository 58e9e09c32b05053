{{- if not .Values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "offramp.secret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {{- include "offramp.metadata" (merge (dict "component" "keys") .) | nindent 2 }}
data:
  {{- range list "admin" "read" "detect" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
