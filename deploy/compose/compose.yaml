# Three nodes on one Docker host. docs/deploy.md says how to start them.
name: skein

x-node: &node
  build: ../..
  restart: unless-stopped
  # The node does not collect processes that tools leave behind.
  init: true
  # Longer than shutdown_grace, so that actions in flight can finish.
  stop_grace_period: 90s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  secrets: [cluster_secret, model_key]
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8722/readyz"]
    interval: 5s
    start_period: 5m

services:
  n1:
    <<: *node
    hostname: n1
    ports: ["127.0.0.1:8722:8722"]
    volumes: ["./config:/etc/skein:ro", "n1:/var/lib/skein"]
  n2:
    <<: *node
    hostname: n2
    ports: ["127.0.0.1:8723:8722"]
    volumes: ["./config:/etc/skein:ro", "n2:/var/lib/skein"]
  n3:
    <<: *node
    hostname: n3
    ports: ["127.0.0.1:8724:8722"]
    volumes: ["./config:/etc/skein:ro", "n3:/var/lib/skein"]

volumes:
  n1:
  n2:
  n3:

secrets:
  cluster_secret:
    environment: SKEIN_CLUSTER_SECRET
  model_key:
    environment: OPENAI_API_KEY
