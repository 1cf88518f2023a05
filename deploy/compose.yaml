# Three nodes on one machine, for clients on 127.0.0.1:7001-7003, with consoles on 7201-7203 and Sentinels on 7301-7303.
#   export QUORILL_PASSWORD=$(openssl rand -hex 16) QUORILL_SECRET=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --build
# Keep both values: a node that is started with another secret cannot reach the others.
# After a change, that command would stop all three nodes at once. Replace n1, n2 and n3 in turn instead,
# each while /readyz answers 200 on the consoles' ports of the other two:
#   docker compose -f deploy/compose.yaml up --build --detach --no-deps n1
name: quorill

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  # With on-failure, Docker would not start the nodes after a reboot. Stop a node that you remove from the cluster.
  restart: unless-stopped
  stop_grace_period: 20s
  secrets: [password, secret]
  environment:
    QUORILL_PEERS: n1=n1:6380,n2=n2:6380,n3=n3:6380
    QUORILL_LISTEN: ":6379"
    QUORILL_PEER_LISTEN: ":6380"
    QUORILL_SENTINEL_LISTEN: ":26379"
    QUORILL_HTTP: ":6381"
    QUORILL_PASSWORD_FILE: /run/secrets/password
    QUORILL_SECRET_FILE: /run/secrets/secret

services:
  n1:
    <<: *node
    command: serve --id n1 --advertise 127.0.0.1:7001 --sentinel-advertise 127.0.0.1:7301 --console-url http://127.0.0.1:7201/
    ports: ["127.0.0.1:7001:6379", "127.0.0.1:7201:6381", "127.0.0.1:7301:26379"]
    volumes: ["n1:/data"]
  n2:
    <<: *node
    command: serve --id n2 --advertise 127.0.0.1:7002 --sentinel-advertise 127.0.0.1:7302 --console-url http://127.0.0.1:7202/
    ports: ["127.0.0.1:7002:6379", "127.0.0.1:7202:6381", "127.0.0.1:7302:26379"]
    volumes: ["n2:/data"]
  n3:
    <<: *node
    command: serve --id n3 --advertise 127.0.0.1:7003 --sentinel-advertise 127.0.0.1:7303 --console-url http://127.0.0.1:7203/
    ports: ["127.0.0.1:7003:6379", "127.0.0.1:7203:6381", "127.0.0.1:7303:26379"]
    volumes: ["n3:/data"]

volumes: {n1: {}, n2: {}, n3: {}}

secrets:
  password: {environment: QUORILL_PASSWORD}
  secret: {environment: QUORILL_SECRET}
