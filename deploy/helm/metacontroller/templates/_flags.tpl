{{/* The daemon's flags: `commandArgs`, and those that follow from other values. */}}

{{- define "metacontroller.args" -}}
{{- $args := .Values.commandArgs | default list }}
{{- if not (regexMatch "(^| )--?health-probe-bind-address[= ]" (join " " $args)) }}
  {{- $args = append $args (printf "--health-probe-bind-address=:%d" (int .Values.probes.port)) }}
{{- end }}
{{- if .Values.sharding }}
  {{- $args = append (without $args "--sharding" "--sharding=true" "--sharding=false") "--sharding" }}
{{- end }}
{{- if gt (int .Values.replicas) 1 }}
  {{- $args = without $args "--leader-election=false" "-leader-election=false" }}
  {{- if not (include "metacontroller.elects" $args) }}
    {{- $args = append $args "--leader-election" }}
  {{- end }}
{{- end }}
{{- range .Values.watchNamespaces }}
  {{- $args = append $args (printf "--watch-namespace=%s" .) }}
{{- end }}
{{- toYaml $args }}
{{- end }}

{{/* Not empty if the given list of flags turns leader election on, as --sharding does too. */}}
{{- define "metacontroller.elects" -}}
{{ regexFind "(^| )--?(leader-election|sharding)(=true)?( |$)" (join " " .) }}
{{- end }}

{{/* 0 if metrics are off. */}}
{{- define "metacontroller.metricsPort" -}}
{{ regexFind "--?metrics-address[= ][^ ]+" (join " " .Values.commandArgs) | regexFind "[0-9]+$" | default "9999" }}
{{- end }}
