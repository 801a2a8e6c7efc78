# Two images. `serve` runs the gateway or a service. `worker` adds the `train` extra.
#   docker build --target serve --tag meterlens .
#   docker build --target worker --tag meterlens-worker .
ARG BASE=debian:bookworm-slim

# Debian's packages are left unpinned, since its archive keeps only each one's latest security release.
FROM ${BASE} AS system
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgomp1 python3 \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /tmp meterlens
ENV PATH=/opt/meterlens/bin:$PATH


FROM system AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/pip \
    && python3 -m venv --without-pip /opt/meterlens
# For a mirror, or an index with torch's CPU build. They reach neither image.
ARG PIP_INDEX_URL=""
ARG PIP_EXTRA_INDEX_URL=""
ARG PIP_FIND_LINKS=""
ARG PIP_CERT=""
ARG PIP_DEFAULT_TIMEOUT=""
ENV PIP_INDEX_URL=$PIP_INDEX_URL PIP_EXTRA_INDEX_URL=$PIP_EXTRA_INDEX_URL PIP_FIND_LINKS=$PIP_FIND_LINKS \
    PIP_CERT=$PIP_CERT PIP_DEFAULT_TIMEOUT=$PIP_DEFAULT_TIMEOUT \
    PIP_PYTHON=/opt/meterlens/bin/python PIP_CONSTRAINT=/source/constraints.txt PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY pyproject.toml constraints.txt deploy/install-libraries ./


FROM build AS serve-libraries
RUN ./install-libraries


FROM serve-libraries AS worker-libraries
RUN ./install-libraries train


# The product is a layer of its own, so a change to it neither rebuilds nor resends the libraries.
FROM build AS product
COPY . .
RUN /opt/pip/bin/pip install --no-deps .


FROM system AS worker
COPY --from=worker-libraries /opt/meterlens /opt/meterlens
COPY --from=product /opt/meterlens /opt/meterlens
USER 10001:10001
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["meterlens", "health", "worker"]
ENTRYPOINT ["meterlens"]
CMD ["run", "worker"]


FROM system AS serve
COPY --from=serve-libraries /opt/meterlens /opt/meterlens
COPY --from=product /opt/meterlens /opt/meterlens
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["meterlens", "health", "http"]
ENTRYPOINT ["meterlens"]
CMD ["run", "gateway", "--host", "0.0.0.0"]
