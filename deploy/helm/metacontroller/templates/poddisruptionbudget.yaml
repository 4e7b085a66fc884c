{{- /* An optional disruption budget. With one replica it would only block a node's drain. */ -}}
{{- $budget := .Values.podDisruptionBudget }}
{{- if and $budget (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "metacontroller.metadata" (dict "root" .) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "metacontroller.selector" . | nindent 6 }}
  {{- /* Kubernetes takes only one. Values written for the Go chart give both, with 0 for the unused one. */}}
  {{- if or $budget.minAvailable (not (hasKey $budget "maxUnavailable")) }}
  minAvailable: {{ toYaml $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ toYaml $budget.maxUnavailable }}
  {{- end }}
{{- end }}
