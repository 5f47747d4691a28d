#!/bin/sh
# Shows how to connect, each time an editor attaches. If the daemon could not
# start with the container, starting it again here shows why. It never fails,
# since the container is still of use without the agent.
/usr/local/bin/bulkhead start >/dev/null || exit 0
/usr/local/bin/bulkhead url
# This script gets remoteEnv, which the entrypoint that started the daemon did not.
/usr/local/bin/bulkhead setenv
exit 0
