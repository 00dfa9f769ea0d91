apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bobbin.name" . }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
data:
  bobbin.toml: {{ include "bobbin.config" . | toJson }}
