global:
  scrape_interval: 5s

scrape_configs:
  - job_name: offramp
    authorization: {credentials_file: /run/secrets/read}
    static_configs:
      - targets: ["gate:8640", "yard:8640", "cloud:8640"]
