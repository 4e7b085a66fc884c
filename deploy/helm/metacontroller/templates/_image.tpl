{{/* The daemon's image, by digest if there is one, and otherwise by tag. */}}

{{- define "metacontroller.image" -}}
{{- $image := .Values.image }}
{{- if $image.digest }}
  {{- printf "%s@%s" $image.repository $image.digest }}
{{- else }}
  {{- printf "%s:%s" $image.repository (include "metacontroller.tag" .) }}
{{- end }}
{{- end }}

{{/*
An integer from --set is exact. A number from a file arrives as a float that has lost its spelling: 1.10 is
1.1, 5.0 is 5 and 0123 is 83. Any guess could run another image, so it is refused.
*/}}
{{- define "metacontroller.tag" -}}
{{- $tag := .Values.image.tag }}
{{- if kindIs "float64" $tag }}
  {{- fail "image.tag was read as a number, which loses its spelling: put it in quotes, or pass --set-string image.tag=TAG" }}
{{- else if kindIs "int64" $tag }}
  {{- $tag }}
{{- else }}
  {{- $tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}
