# Runs `hostctl serve`, with DevPod beside it. From the top of the repository:
#
#   GOOS=linux make install PREFIX=images/hostctl/stage
#   docker build -t bulkhead-hostctl images/hostctl
#
# The base supplies sh, wget, git, ssh and the docker command.
ARG BASE_IMAGE=docker:28-cli
FROM ${BASE_IMAGE}

COPY stage/ /usr/local/

# A binary at stage/bin/devpod is used in place of the release. DEVPOD_SHA256
# pins it, or another DEVPOD_URL.
ARG DEVPOD_URL
ARG DEVPOD_SHA256
COPY install-devpod.sh /tmp/
RUN sh /tmp/install-devpod.sh && rm /tmp/install-devpod.sh

# The uid should be that of the owner of the data folder and of the allowed sources.
ARG UID=1000
RUN sed -i "/^[^:]*:[^:]*:$UID:/d" /etc/passwd \
 && echo "mcp:x:$UID:$UID::/home/mcp:/bin/sh" >>/etc/passwd \
 && mkdir -p /home/mcp/.devpod \
 && chown -R "$UID:$UID" /home/mcp
USER mcp
WORKDIR /home/mcp

ENV MCP_TRANSPORT=sse \
    MCP_ADDR=:8080 \
    DEVPOD_HOME=/home/mcp/.devpod \
    DEVPOD_PROVIDER=docker \
    DEVPOD_DOCKER_HOST=unix:///var/run/docker.sock \
    DEVPOD_DISABLE_TELEMETRY=true
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s CMD ["hostctl", "health"]
ENTRYPOINT ["hostctl"]
CMD ["serve"]
