{{- /* Optional scraping, through a Service of its own so that `service.ports` cannot break it. */ -}}
{{- /* The parentheses allow for `helm upgrade --reuse-values` from a chart that lacked the value. */ -}}
{{- if (.Values.serviceMonitor).enabled }}
{{- if eq (include "metacontroller.metricsPort" .) "0" }}
{{- fail "serviceMonitor.enabled needs metrics, but commandArgs has --metrics-address=0: remove one of the two" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- $name := include "metacontroller.metricsService" . }}
  {{- $component := dict "app.kubernetes.io/component" "metrics" }}
  {{- include "metacontroller.metadata" (dict "root" . "name" $name "extra" $component) | nindent 2 }}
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
  {{- include "metacontroller.metadata" (dict "root" . "extra" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "metacontroller.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      {{- range $field := list "interval" "relabelings" "metricRelabelings" }}
      {{- with get $.Values.serviceMonitor $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
