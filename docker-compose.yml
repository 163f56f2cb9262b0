# docker compose up
# With a Dask cluster for `source` data:
#   LOGITD_DASK_SCHEDULER=tcp://scheduler:8786 docker compose --profile dask up

x-common: &common
  build: .
  init: true
  restart: unless-stopped

x-data: &data ${LOGITD_DATA:-./data}:/data:ro

services:
  logitd:
    <<: *common
    ports:
      - 127.0.0.1:8000:8000
    environment:
      # Callers reach a container from outside its loopback. The port above is open to this machine
      # alone; set a key before you publish it more widely.
      LOGITD_ALLOW_ANONYMOUS: "true"
      LOGITD_ALLOWED_HOSTS: ${LOGITD_ALLOWED_HOSTS:-localhost}
      LOGITD_API_KEY: ${LOGITD_API_KEY:-}
      LOGITD_PREDICT_KEY: ${LOGITD_PREDICT_KEY:-}
      LOGITD_WORKERS: ${LOGITD_WORKERS:-1}
      LOGITD_DATA_DIR: /data
      LOGITD_DASK_SCHEDULER: ${LOGITD_DASK_SCHEDULER:-}
    volumes:
      - models:/models
      - *data
    networks: [default, cluster]
    stop_grace_period: 30s

  # Whoever reaches a Dask port can run code there, so the cluster has a closed network.
  scheduler:
    <<: *common
    profiles: [dask]
    command: [dask, scheduler, --no-dashboard]
    networks: [cluster]
    healthcheck:
      disable: true

  worker:
    <<: *common
    profiles: [dask]
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    depends_on: [scheduler]
    deploy:
      replicas: 2
    volumes:
      - *data
    networks: [cluster]
    healthcheck:
      disable: true

networks:
  cluster:
    internal: true

volumes:
  models:
