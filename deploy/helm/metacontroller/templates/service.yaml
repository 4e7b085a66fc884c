{{- /* An optional Service in front of the daemon's ports. */ -}}
{{- if .Values.service.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "metacontroller.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    {{- include "metacontroller.selector" . | nindent 4 }}
  ports:
    {{- with .Values.service.ports }}
    {{- toYaml . | nindent 4 }}
    {{- else }}
    - {name: metrics, port: 9999, targetPort: metrics}
    {{- end }}
{{- end }}
