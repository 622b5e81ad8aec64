FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY harvester harvester
COPY connectors connectors
# The versions are pinned in constraints.txt.
# hadolint ignore=DL3013
RUN python -m venv --without-pip /opt/harvester \
    && pip --python /opt/harvester/bin/python install --constraint constraints.txt \
        ".[snowflake,bigquery,redshift,databricks,postgres,openlineage]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/harvester /opt/harvester
RUN useradd --uid 10001 --user-group --create-home harvester \
    && install -d -o harvester -g harvester /data
ENV PATH=/opt/harvester/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HARVESTER_HEARTBEAT=/tmp/harvester.heartbeat
USER 10001:10001
# ./harvester.yaml, ./lake and ./report are found here.
WORKDIR /data
VOLUME /data
# The scheduler touches this file every few seconds, also while a job runs.
HEALTHCHECK --interval=1m --timeout=5s --start-period=30s \
    CMD ["sh", "-c", "test -n \"$(find \"$HARVESTER_HEARTBEAT\" -mmin -2)\""]
ENTRYPOINT ["harvester"]
CMD ["schedule"]
