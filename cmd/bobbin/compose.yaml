# Three nodes. From the root of a clone:
#
#   export BOBBIN_CLUSTER_SECRET=$(openssl rand -hex 32)
#   export BOBBIN_KEY=$(openssl rand -hex 32)
#   docker compose --file cmd/bobbin/compose.yaml up --build
#
# Keep both values for later starts. BOBBIN_KEY is the secret of the operator's key.
# The ports are published on loopback only, as the nodes have no TLS certificate.
name: bobbin

x-node: &node
  build: {context: ../.., dockerfile: cmd/bobbin/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 15s
  environment:
    BOBBIN_CLUSTER_SECRET: ${BOBBIN_CLUSTER_SECRET:?give every node the same secret}
    BOBBIN_PEERS: n1=n1:9431,n2=n2:9431,n3=n3:9431
    BOBBIN_PEER_LISTEN: 0.0.0.0:9431
    BOBBIN_CONFIG: /etc/bobbin.toml
    OPERATOR_SECRET: ${BOBBIN_KEY:?give the secret of the operator key}
  configs: [{source: keys, target: /etc/bobbin.toml}]

services:
  n1: {<<: *node, command: [serve, --node, n1], ports: ["127.0.0.1:9324:9324"], volumes: ["n1:/data"]}
  n2: {<<: *node, command: [serve, --node, n2], ports: ["127.0.0.1:9325:9324"], volumes: ["n2:/data"]}
  n3: {<<: *node, command: [serve, --node, n3], ports: ["127.0.0.1:9326:9324"], volumes: ["n3:/data"]}

configs:
  keys:
    content: |
      [[keys]]
      id = "operator"
      role = "admin"
      secret_env = "OPERATOR_SECRET"

volumes: {n1: {}, n2: {}, n3: {}}
