# Clients call this one. Any node that is ready serves any request.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "bobbin.name" . }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "bobbin.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 9324, targetPort: api}
---
# This one gives each node a name, for its peers and for scrapes.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "bobbin.name" . }}-nodes
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # No node is ready until it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "bobbin.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 9324, targetPort: api}
    - {name: peers, port: 9431, targetPort: peers}
