{{- /* The daemon's identity. */ -}}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "metacontroller.serviceAccount" . | quote }}
  namespace: {{ include "metacontroller.namespace" . | quote }}
  labels:
    {{- include "metacontroller.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
