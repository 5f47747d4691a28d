#!/bin/sh
# The container starts as root, and the agent runs as the remote user.
# shellcheck source=devcontainer-feature/test/bulkhead/status.sh
. "$(dirname "$0")/status.sh"

has '"user":"nobody'
has '"shell":true'
