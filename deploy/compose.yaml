# A small fleet on one machine. Run deploy/make-keys, then: docker compose -f deploy/compose.yaml up
name: offramp

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-offramp: &offramp
  <<: *confined
  image: offramp:0.1.0
  pull_policy: never

x-node: &node
  <<: *offramp
  stop_grace_period: 30s
  secrets: [admin, read, detect]
  environment:
    OFFRAMP_ADMIN_KEY_FILE: /run/secrets/admin
    OFFRAMP_READ_KEY_FILE: /run/secrets/read
    OFFRAMP_DETECT_KEY_FILE: /run/secrets/detect

services:
  gate:
    <<: *node
    command: [serve, --name, gate, --threads, "1"]
    ports: ["127.0.0.1:8640:8640"]
    volumes: ["gate:/var/lib/offramp"]

  yard:
    <<: *node
    command: [serve, --name, yard, --threads, "1"]
    ports: ["127.0.0.1:8650:8640"]
    volumes: ["yard:/var/lib/offramp"]

  cloud:
    <<: *node
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [serve, --name, cloud]
    ports: ["127.0.0.1:8660:8640"]
    volumes: ["cloud:/var/lib/offramp"]

  manager:
    <<: *offramp
    entrypoint: [offrampctl]
    command: [apply, --fleet, /fleet/fleet.yaml, --watch]
    healthcheck: {disable: true}
    secrets: [admin, detect]
    # A folder, because an editor that saves by renaming would leave a mounted file as it was.
    volumes: ["./fleet:/fleet:ro"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    secrets: [read]
    volumes: ["./prometheus.yaml:/etc/prometheus/prometheus.yml:ro", "prometheus:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    secrets: [grafana]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/offramp.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/offramp.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/offramp.yaml:ro
      - ./grafana/dashboard.json:/dashboards/offramp.json:ro
      - grafana:/var/lib/grafana

secrets:
  admin: {file: keys/admin}
  read: {file: keys/read}
  detect: {file: keys/detect}
  grafana: {file: keys/grafana}

volumes: {gate: {}, yard: {}, cloud: {}, prometheus: {}, grafana: {}}
