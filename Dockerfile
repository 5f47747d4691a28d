# A Go workspace with the agent in it. .devcontainer/ builds this, and by hand:
#
#   docker build -t bulkhead .
#   docker run -d --init --name work -m 4g -v "$PWD:/workspace" bulkhead
#   claude mcp add bulkhead -- docker exec -i work bulkhead connect
#
# BASE_IMAGE may be any image that has a POSIX shell and useradd.
ARG GO_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=golang:1.26-bookworm

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' \
    -o "devcontainer-feature/src/bulkhead/bin/bulkhead-linux-$(go env GOARCH)" ./agent

FROM ${BASE_IMAGE} AS workspace
# Debian's /etc/profile resets PATH, which would hide the image's tools from
# the login shell that commands take their environment from.
RUN (id dev || useradd --create-home --shell /bin/bash dev) \
 && install -d -o dev /workspace \
 && echo "export PATH='$PATH'" >/etc/profile.d/image-path.sh
COPY --from=build /src/devcontainer-feature/src/bulkhead /tmp/feature
# The base image's own variables, such as PORT, must not be taken for options.
RUN env -i PATH="$PATH" /tmp/feature/install.sh && rm -r /tmp/feature

# The agent serves the working directory, as that directory's owner.
WORKDIR /workspace
CMD ["bulkhead", "start", "--hold"]
