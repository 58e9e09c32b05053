# From the repository's root: docker build -f deploy/Dockerfile -t offramp:0.1.0 .
ARG BASE=debian:12-slim

FROM $BASE AS build
WORKDIR /source
# The packages and the trunk come first, so that a change of code fetches neither again.
COPY scripts/install-packages scripts/get-model scripts/
COPY scripts/packages scripts/packages
RUN scripts/install-packages build package
COPY models models
ARG HF_ENDPOINT
RUN scripts/get-model
COPY . .
RUN scripts/package && mkdir /package && mv build/offramp_*.deb /package

FROM $BASE
LABEL org.opencontainers.image.title=Offramp \
      org.opencontainers.image.description="Object detection within a budget"
# A mount would save this layer, but Buildah's cache does not notice when a mounted stage changes.
COPY --from=build /package /package
# The user comes before the package, so that its id is the one that volumes are given to.
RUN groupadd --gid 8640 offramp \
    && useradd --uid 8640 --gid 8640 --home-dir /var/lib/offramp --shell /usr/sbin/nologin offramp \
    && install --directory --owner offramp --group offramp --mode 0700 /var/lib/offramp \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /package/*.deb curl \
    && apt-get clean \
    && rm -r /package /var/lib/apt/lists/*
USER 8640:8640
ENV OFFRAMP_HTTP=0.0.0.0:8640 OFFRAMP_STATE_DIR=/var/lib/offramp
VOLUME /var/lib/offramp
EXPOSE 8640 8641
# The second try is for a node with TLS, whose certificate does not name loopback.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD probe="127.0.0.1:${OFFRAMP_HTTP##*:}/healthz"; \
        curl -fs --noproxy '*' "http://$probe" || curl -fsk --noproxy '*' "https://$probe" || exit 1
ENTRYPOINT ["offramp"]
CMD ["serve"]
