#!/bin/sh
# Each option that the status shows has reached the agent.
# shellcheck source=devcontainer-feature/test/bulkhead/status.sh
. "$(dirname "$0")/status.sh"

has '"listen":"127.0.0.1:4010"'
has '"mode":"mcpPlan"'
has '"user":"1234'
