{{/* Names and labels. They match the Go metacontroller's chart, so that its releases upgrade in place. */}}

{{- define "metacontroller.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "metacontroller.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "metacontroller.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "metacontroller.serviceAccount" -}}
{{- $unnamed := .Values.serviceAccount.create | ternary (include "metacontroller.fullname" .) "default" }}
{{- .Values.serviceAccount.name | default $unnamed }}
{{- end }}

{{- define "metacontroller.metricsService" -}}
{{ include "metacontroller.fullname" . | trunc 55 | trimSuffix "-" }}-metrics
{{- end }}

{{- define "metacontroller.selector" -}}
app.kubernetes.io/name: {{ include "metacontroller.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "metacontroller.labels" -}}
{{ include "metacontroller.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The metadata of a namespaced object with the release's full name. */}}
{{- define "metacontroller.metadata" -}}
name: {{ include "metacontroller.fullname" . | quote }}
namespace: {{ include "metacontroller.namespace" . | quote }}
labels:
  {{- include "metacontroller.labels" . | nindent 2 }}
{{- end }}
