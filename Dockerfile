FROM python:3.12-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1
WORKDIR /src
# Dependencies have a layer of their own, which a change to the code leaves alone.
COPY requirements.txt .
RUN python -m venv /opt/logitd \
    && /opt/logitd/bin/pip install --require-hashes --only-binary :all: -r requirements.txt
COPY pyproject.toml README.md ./
COPY app app
RUN /opt/logitd/bin/pip install --no-deps .

FROM python:3.12-slim-bookworm
# A new named volume takes its owner from this folder, so the first run can write to it.
RUN useradd --uid 10001 --create-home logitd \
    && install -d -o logitd -g logitd /models
COPY --from=build /opt/logitd /opt/logitd
ENV PATH=/opt/logitd/bin:$PATH \
    LOGITD_HOST=0.0.0.0 \
    LOGITD_MODELS_DIR=/models
USER 10001
WORKDIR /home/logitd
VOLUME /models
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
    CMD ["python", "-c", "import os, urllib.request as r; r.urlopen(f\"http://127.0.0.1:{os.environ.get('LOGITD_PORT', 8000)}/health\")"]
CMD ["logitd", "serve"]
