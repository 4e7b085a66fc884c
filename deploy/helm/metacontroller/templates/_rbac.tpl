{{/* Roles and bindings. Each takes a dict with `root` and `name`, and `namespace` unless it is cluster-wide. */}}

{{- define "metacontroller.rbacHeader" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}{{ .kind }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  {{- $aggregation := dict }}
  {{- range .aggregateTo }}
    {{- $_ := set $aggregation (print "rbac.authorization.k8s.io/aggregate-to-" .) "true" }}
  {{- end }}
  labels:
    {{- include "metacontroller.labels" (dict "root" .root "extra" $aggregation) | nindent 4 }}
{{- end }}

{{/* A role up to its rules, which the caller writes. */}}
{{- define "metacontroller.role" }}
{{- include "metacontroller.rbacHeader" (merge (dict "kind" "Role") .) }}
{{- end }}

{{/* Grants the daemon the role of the same name, whose kind is `roleKind`. */}}
{{- define "metacontroller.binding" }}
{{- include "metacontroller.rbacHeader" (merge (dict "kind" "RoleBinding") .) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .roleKind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "metacontroller.serviceAccount" .root | quote }}
    namespace: {{ include "metacontroller.namespace" .root | quote }}
{{- end }}
