{{- $name := include "bobbin.name" . -}}
{{- $clustered := gt (int .Values.nodes) 1 -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tlsSecret) -}}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace $name -}}
{{- if and $running (gt (int $running.spec.replicas) (int .Values.nodes)) -}}
{{- fail "fewer nodes would leave the cluster without a majority; back it up, and restore that into a new release" -}}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "bobbin.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.nodes }}
  serviceName: {{ $name }}-nodes
  # A cluster forms only once all its nodes are up, so none may wait for another to be ready.
  podManagementPolicy: Parallel
  updateStrategy: {type: {{ .Values.updateStrategy }}}
  # A node is ready before its own copies have caught up. This gives them time, before the next stops.
  minReadySeconds: 15
  selector:
    matchLabels: {{- include "bobbin.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bobbin.selector" . | nindent 8 }}
      annotations:
        # The file is read only at a start, so a change to it must restart the pods.
        checksum/config: {{ include "bobbin.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      # A Service named bobbin would add variables such as BOBBIN_PORT, which are no settings.
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      {{- with .Values.spreadBy }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: {{ quote . }}
              labelSelector:
                matchLabels: {{- include "bobbin.selector" $ | nindent 18 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        # Otherwise each start would open the private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bobbin
          image: {{ quote .Values.image }}
          args: [serve]
          env:
            # The root of a volume is not the server's own, and may hold lost+found.
            - {name: BOBBIN_DATA, value: /data/bobbin}
            - {name: BOBBIN_CONFIG, value: /etc/bobbin/bobbin.toml}
            - {name: BOBBIN_LISTEN, value: "0.0.0.0:9324"}
            {{- if $clustered }}
            - {name: BOBBIN_PEER_LISTEN, value: "0.0.0.0:9431"}
            - {name: BOBBIN_PEERS, value: {{ include "bobbin.peers" . | quote }}}
            - name: BOBBIN_NODE
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: BOBBIN_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote .Values.secret }}, key: cluster.secret}}
            - name: BOBBIN_OLD_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote .Values.secret }}, key: old-cluster.secret, optional: true}}
            {{- end }}
            {{- with .Values.masterKey.secret }}
            - name: BOBBIN_MASTER_KEY
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.masterKey.entry }}}}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: BOBBIN_TLS_CERT, value: /etc/bobbin/tls.crt}
            - {name: BOBBIN_TLS_KEY, value: /etc/bobbin/tls.key}
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: api, containerPort: 9324}
            - {name: peers, containerPort: 9431}
          # A node listens only once it has replayed its logs, which may take up to half an hour here.
          startupProbe:
            tcpSocket: {port: api}
            periodSeconds: 2
            failureThreshold: 900
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          # A replica whose disk has failed stays stopped until its node restarts.
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 12
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/bobbin, readOnly: true}
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: {{ $name }}}
              - secret: {name: {{ quote .Values.secret }}}
              {{- with .Values.tlsSecret }}
              - secret: {name: {{ quote . }}}
              {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
