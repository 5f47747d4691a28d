#!/bin/sh
# Starts the daemon each time the container starts, and returns at once.
#
# The workspace folder comes on standard input, from a here-document in
# devcontainer-feature.json. That text is pasted unescaped into a shell script,
# and for Compose into a YAML string as well: single quotes would break on a
# folder with an apostrophe, and double quotes on every Compose project. The
# blank lines around the folder are what YAML folds into single line breaks.
set -u

# The specification does not promise a feature this variable. Where a tool
# leaves it as it is, attach.sh starts the daemon from the workspace folder.
folder=$(grep '^/') || exit 0

# The agent takes this link's target as its default root, so a later
# `bulkhead start` serves the workspace from anywhere. The volume is the one
# place that every user can write to. It may hold links of earlier containers,
# which only their own user or root can remove.
rm -rf /var/lib/bulkhead/workspace-* 2>/dev/null
ln -sn "$folder" "/var/lib/bulkhead/workspace-$(id -u)"

exec /usr/local/bin/bulkhead start --port-optional </dev/null
