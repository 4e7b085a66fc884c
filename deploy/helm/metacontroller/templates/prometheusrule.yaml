{{- /* Optional alerts. */ -}}
{{- if (.Values.prometheusRule).enabled }}
{{- $rule := .Values.prometheusRule }}
{{- $ours := printf "{namespace=%q, pod=~\"%s-[0-9]+\"}" (include "metacontroller.namespace" .) (include "metacontroller.fullname" .) }}
{{- $controller := "{{ $labels.controller_type }} {{ $labels.controller_name }}" }}
{{- $alerts := list
  (list "MetacontrollerParentsFailing" "metacontroller_failing_parents" "> 0" "has parents that fail to sync")
  (list "MetacontrollerDeletionsHeld" "metacontroller_deletions_held" "> 0" "holds deletions that exceed its deletionLimit")
  (list "MetacontrollerControllerNotReady" "metacontroller_controller_ready" "== 0" "is not ready")
}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (include "metacontroller.metadata" . | fromYaml) (dict "labels" ($rule.labels | default dict)) | toYaml | nindent 2 }}
spec:
  groups:
    - name: metacontroller
      rules:
        {{- range $alerts }}
        - alert: {{ index . 0 }}
          expr: {{ printf "max by (namespace, controller_type, controller_name) (%s%s) %s" (index . 1) $ours (index . 2) | quote }}
          for: {{ $rule.for | default "15m" }}
          labels:
            severity: {{ $rule.severity | default "warning" | quote }}
          annotations:
            summary: {{ printf "%s %s." $controller (index . 3) | quote }}
            description: {{ "`metacontroller status {{ $labels.controller_name }}` says why." | quote }}
        {{- end }}
{{- end }}
