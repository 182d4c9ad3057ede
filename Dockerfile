# Serves Prefect's UI and the deployments; see docs/guide/flow.md.
FROM python:3.14-slim

COPY pyproject.toml README.md LICENSE /src/
COPY layoutsynth /src/layoutsynth
COPY flows /src/flows
COPY assets /src/assets
RUN pip install --no-cache-dir "/src[lm]" \
    && useradd --create-home --uid 1000 layoutsynth \
    && install -d -o layoutsynth /home/layoutsynth/runs

# `docker exec NAME prefect ...` runs this script, which passes the server's password to the real command.
COPY --chmod=755 <<'SCRIPT' /opt/layoutsynth/prefect
#!/bin/sh
export PREFECT_API_AUTH_STRING="${PREFECT_API_AUTH_STRING:-$(cat ~/.prefect/layoutsynth/password-4200)}"
exec /usr/local/bin/prefect "$@"
SCRIPT

USER 1000
WORKDIR /home/layoutsynth
# The server listens on every address of the container. Publish its port on the host's loopback only.
ENV PREFECT_SERVER_API_HOST=0.0.0.0 \
    PATH=/opt/layoutsynth:$PATH \
    DO_NOT_TRACK=1 \
    PREFECT_API_URL=http://127.0.0.1:4200/api \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/home/layoutsynth/.prefect-ui
EXPOSE 4200
CMD ["layoutsynth", "serve"]
