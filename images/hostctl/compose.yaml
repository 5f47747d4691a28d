# Serves the devpod_* tools on this machine's port 8080. From the top of the repository:
#
#   GOOS=linux make install PREFIX=images/hostctl/stage
#   export BULKHEAD_TOKEN=$(openssl rand -hex 24) HOSTCTL_UID=$(id -u) DOCKER_GID=$(stat -c %g /var/run/docker.sock)
#   export HOSTCTL_DATA_DIR=$HOME/hostctl-data && mkdir -p "$HOSTCTL_DATA_DIR"
#   docker compose -f images/hostctl/compose.yaml up -d --build
#
# Mount any --allow-source folder at the same path as on the host. The image downloads DevPod
# unless stage/bin/devpod exists. That download and the default base image are untested.
services:
  hostctl:
    image: bulkhead-hostctl
    build:
      context: .
      args:
        UID: ${HOSTCTL_UID:-1000}
    init: true
    restart: unless-stopped
    # Time to undo a creation that is under way.
    stop_grace_period: 1m
    ports:
      - 127.0.0.1:8080:8080
    environment:
      BULKHEAD_TOKEN: ${BULKHEAD_TOKEN:?set BULKHEAD_TOKEN to a long random string}
      HOSTCTL_DATA_DIR: ${HOSTCTL_DATA_DIR:?set HOSTCTL_DATA_DIR to the absolute path of a folder of yours}
    group_add:
      - ${DOCKER_GID:?set DOCKER_GID to the group of the Docker socket, which is 0 on Docker Desktop}
    volumes:
      # Whoever can use this socket is root on the host.
      - /var/run/docker.sock:/var/run/docker.sock
      # The engine mounts clones by their path on the host, so it must be the same in here.
      - type: bind
        source: ${HOSTCTL_DATA_DIR}
        target: ${HOSTCTL_DATA_DIR}
      - devpod-data:/home/mcp/.devpod

volumes:
  devpod-data:
