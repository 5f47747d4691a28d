#!/bin/sh
# With no options, the agent serves the workspace on port 3001 with the shell off.
# shellcheck source=devcontainer-feature/test/bulkhead/status.sh
. "$(dirname "$0")/status.sh"

has "\"roots\":[\"$PWD\"]"
has '"listen":"127.0.0.1:3001"'
has '"mode":"mcpAct"'
lacks '"shell":true'
