{{- /* What holders of the built-in view, edit and admin roles may do with our kinds: only read them.
A hook takes a ControllerRevision for its parent's spec, so only the daemon may write one. */ -}}
{{- if .Values.rbac.create }}
{{- $name := include "metacontroller.fullname" . }}
{{- include "metacontroller.role" (dict "root" . "name" (print $name "-aggregate-view") "aggregateTo" (list "view" "edit" "admin")) }}
rules:
  - apiGroups: [metacontroller.k8s.io]
    resources: [compositecontrollers, controllerrevisions, decoratorcontrollers]
    verbs: [get, list, watch]
{{- include "metacontroller.role" (dict "root" . "name" (print $name "-aggregate-edit") "aggregateTo" (list "edit" "admin")) }}
rules:
  - apiGroups: [metacontroller.k8s.io]
    resources: [controllerrevisions]
    verbs: [get, list, watch]
{{- end }}
