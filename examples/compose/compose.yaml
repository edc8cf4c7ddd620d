# Two containers that speak RoCE v2, with no privilege and no device. From a checkout:
#
#   ci/package --output examples/compose deb
#   cd examples/compose && docker compose up --build --exit-code-from client

x-node: &node
  build: .
  user: nobody
  cap_drop: [ALL]

services:
  server:
    <<: *node
    command: fauxband run --wire 172.30.0.11 -- rping -s -a 172.30.0.11 -C 10 -V -P
    networks:
      rdma:
        ipv4_address: 172.30.0.11

  # It may start first. Its request is then repeated after four seconds.
  client:
    <<: *node
    command: fauxband run --wire 172.30.0.12 --strict --timeout 2m -- rping -c -a 172.30.0.11 -C 10 -V -v
    depends_on: [server]
    networks:
      rdma:
        ipv4_address: 172.30.0.12

networks:
  rdma:
    # RoCE trusts its subnet, so nothing else gets in.
    internal: true
    ipam:
      config:
        - subnet: 172.30.0.0/24
