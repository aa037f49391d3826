# One image for the Prefect server, the workers, and the runs of a Docker or Kubernetes pool.
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/sellerflow \
    && /opt/sellerflow/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/sellerflow /opt/sellerflow
RUN useradd --create-home --uid 1000 sellerflow
ENV PATH=/opt/sellerflow/bin:$PATH \
    SELLERFLOW_HOME=/home/sellerflow/.sellerflow \
    PREFECT_UI_STATIC_DIRECTORY=/tmp/prefect-ui \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false
USER 1000
WORKDIR /home/sellerflow
CMD ["prefect", "worker", "start", "--pool", "sellerflow"]
