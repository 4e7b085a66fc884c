{{- /* What the daemon may do. */ -}}
{{- if .Values.rbac.create }}
{{- $name := include "metacontroller.fullname" . }}
{{- $namespace := include "metacontroller.namespace" . }}

{{- include "metacontroller.role" (dict "root" . "name" $name) }}
{{- if .Values.clusterRole.aggregationRule }}
aggregationRule:
  {{- toYaml .Values.clusterRole.aggregationRule | nindent 2 }}
{{- else }}
rules:
  {{- .Values.clusterRole.rules | default list | toYaml | nindent 2 }}
{{- end }}

{{- range .Values.watchNamespaces }}
{{- include "metacontroller.binding" (dict "root" $ "name" $name "namespace" . "roleKind" "ClusterRole") }}
{{- else }}
{{- include "metacontroller.binding" (dict "root" $ "name" $name "roleKind" "ClusterRole") }}
{{- end }}

{{- if .Values.watchNamespaces }}
{{- $clusterWide := dict "root" . "name" (print $name "-cluster-wide") "roleKind" "ClusterRole" }}
{{- include "metacontroller.role" $clusterWide }}
rules:
  - apiGroups: [metacontroller.k8s.io]
    resources: [compositecontrollers, decoratorcontrollers]
    verbs: [list, watch]
  - apiGroups: [metacontroller.k8s.io]
    resources: [compositecontrollers/status, decoratorcontrollers/status]
    verbs: [update]
  {{- with .Values.clusterRole.clusterWideRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- include "metacontroller.binding" $clusterWide }}

{{- /* Events about cluster-scoped objects, such as controllers, live in `default`. */}}
{{- $events := dict "root" . "name" (print $name "-events") "namespace" "default" "roleKind" "Role" }}
{{- include "metacontroller.role" $events }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
{{- include "metacontroller.binding" $events }}
{{- end }}

{{- if include "metacontroller.args" . | fromYamlArray | include "metacontroller.elects" }}
{{- $election := dict "root" . "name" (print $name "-leader-election") "namespace" $namespace "roleKind" "Role" }}
{{- include "metacontroller.role" $election }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
{{- include "metacontroller.binding" $election }}
{{- end }}
{{- end }}
