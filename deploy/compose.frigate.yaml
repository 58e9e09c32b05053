# A node as Frigate's detector. Run deploy/make-keys, and add to the Compose file that runs Frigate:
#
#   include: [PATH/TO/offramp/deploy/compose.frigate.yaml]
#
# Then, in Frigate's configuration:
#
#   detectors:
#     offramp:
#       type: deepstack
#       api_url: http://offramp:8640/v1/vision/detection
#       api_key: "THE TEXT OF deploy/keys/detect"
services:
  offramp:
    image: offramp:0.1.0
    pull_policy: never
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # For the dashboard, and for a Frigate on the host's network.
    ports: ["127.0.0.1:8640:8640"]
    secrets: [offramp-admin, offramp-detect]
    environment:
      OFFRAMP_NAME: offramp
      OFFRAMP_ADMIN_KEY_FILE: /run/secrets/offramp-admin
      OFFRAMP_DETECT_KEY_FILE: /run/secrets/offramp-detect
    volumes: ["offramp:/var/lib/offramp"]

secrets:
  offramp-admin: {file: keys/admin}
  offramp-detect: {file: keys/detect}

volumes:
  offramp: {}
