#!/bin/sh
# Takes the agent's place when the feature is installed without its binaries.
# Exit code 127 means "command not found", and makes hostctl install the agent.
echo "Bulkhead's agent is not in this container. To add it, run 'hostctl up' in the project on your machine, or commit what 'hostctl init --vendor' writes and rebuild." >&2
exit 127
