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
  labels:
    {{- include "metacontroller.labels" .root | nindent 4 }}
    {{- range .aggregateTo }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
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
