{{- /* Optional scraping, through a Service of its own so that `service.ports` cannot break it. */ -}}
{{- /* The parentheses allow for `helm upgrade --reuse-values` from a chart that lacked the value. */ -}}
{{- if (.Values.serviceMonitor).enabled }}
{{- if eq (include "metacontroller.metricsPort" .) "0" }}
{{- fail "serviceMonitor.enabled needs metrics, but commandArgs has --metrics-address=0: remove one of the two" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "metacontroller.metricsService" . | quote }}
  namespace: {{ include "metacontroller.namespace" . | quote }}
  labels:
    {{- include "metacontroller.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "metacontroller.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ include "metacontroller.metricsPort" . }}, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (include "metacontroller.metadata" . | fromYaml) (dict "labels" (.Values.serviceMonitor.labels | default dict)) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "metacontroller.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
