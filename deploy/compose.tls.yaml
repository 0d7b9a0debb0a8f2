# Opens the API to the plant's network over HTTPS, with tls/cert.pem and tls/key.pem.
# TLS_PORT changes the port. All else stays on loopback: reach Grafana through an SSH tunnel or a TLS
# proxy, and let other machines send over HTTPS, since the broker has no access control.
services:
  api-tls:
    extends: {file: compose.yaml, service: api}
    environment:
      VARISOURCE_TLS_CERT: /tls/cert.pem
      VARISOURCE_TLS_KEY: /tls/key.pem
      VARISOURCE_BEHIND_TLS_PROXY: "false"
    ports: !override
      - "${TLS_ADDRESS:?set it to this machine's address on the plant's network}:${TLS_PORT:-8443}:8000"
    volumes:
      - {type: bind, source: ./tls, target: /tls, read_only: true, bind: {create_host_path: false}}
    healthcheck:
      # The certificate is for the plant's name of this machine, not for 127.0.0.1.
      test: [CMD, curl, --fail, --silent, --noproxy, "*", --insecure, https://127.0.0.1:8000/readyz]

  prometheus:
    configs:
      - {source: api-tls, target: /etc/targets/api-tls.yml}

configs:
  api-tls:
    content: |
      - targets: [api-tls:8000]
        labels: {__scheme__: https}
