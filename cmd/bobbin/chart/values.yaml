# 1, or 3 to go on through the loss of one.
nodes: 3

# The image that cmd/bobbin/Dockerfile builds, with its tag. It is required.
image: ""
imagePullSecrets: []

# A Secret that you have made. It has an entry for each of the keys below, named
# by its id, and with three nodes the entry cluster.secret.
secret: bobbin

# The keys to declare, by id, with the fields of [[keys]] in docs/configuration.md.
keys:
  operator: {role: admin}

# If a Secret is named here, that entry of it is passed as BOBBIN_MASTER_KEY.
masterKey: {secret: "", entry: master.key}

# A Secret of the type kubernetes.io/tls. With one, the port speaks only TLS.
tlsSecret: ""

# The rest of bobbin.toml: settings first, and then any declarations.
config: ""
# More variables, as a container lists them.
env: []

# Each node's volume. A claim outlives its pod, and the release too.
storage: {size: 10Gi, className: ""}

service: {type: ClusterIP, annotations: {}}

# The server keeps within its limit on memory, and refuses sends first.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1Gi}

# No two nodes share a value of this label. "" lets them share a machine, for a trial.
spreadBy: kubernetes.io/hostname
nodeSelector: {}
tolerations: []
podAnnotations: {}

# With OnDelete, an upgrade restarts no pod until you delete it.
updateStrategy: RollingUpdate
