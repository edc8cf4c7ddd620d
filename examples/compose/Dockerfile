# The release that built the package.
FROM debian:12-slim
COPY fauxband_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/fauxband_*.deb rdmacm-utils \
    && rm -rf /tmp/fauxband_*.deb /var/lib/apt/lists/*
