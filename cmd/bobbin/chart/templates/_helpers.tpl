{{/* The name of every object. It has "bobbin" in it, to stay apart from the objects of a parent chart. */}}
{{- define "bobbin.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-bobbin") (contains "bobbin" .Release.Name) -}}
{{- if gt (len $name) 52 -}}
{{- fail (printf "the name %s is over the 52 characters that a StatefulSet may have; choose a shorter one for the release" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "bobbin.selector" -}}
app.kubernetes.io/name: bobbin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "bobbin.labels" -}}
{{ include "bobbin.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{/* The value of BOBBIN_PEERS. */}}
{{- define "bobbin.peers" -}}
{{- $name := include "bobbin.name" . -}}
{{- $peers := list -}}
{{- range until (int .Values.nodes) -}}
{{- $pod := printf "%s-%d" $name . -}}
{{- $peers = append $peers (printf "%s=%s.%s-nodes.%s.svc:9431" $pod $pod $name $.Release.Namespace) -}}
{{- end -}}
{{- join "," $peers -}}
{{- end -}}

{{/* bobbin.toml. The entries of the Secret are mounted beside it. */}}
{{- define "bobbin.config" -}}
{{ .Values.config }}
{{- range $id, $fields := .Values.keys }}
[[keys]]
{{ toToml (merge (dict "id" $id "secret_file" $id) $fields) }}
{{- end }}
{{- end -}}
