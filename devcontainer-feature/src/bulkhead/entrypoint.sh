#!/bin/sh
# Starts the daemon each time the container starts, and returns at once.
#
# The workspace folder comes on standard input, from a here-document in
# devcontainer-feature.json. That text is pasted unescaped into a shell script,
# and for Compose into a YAML string as well: single quotes would break on a
# folder with an apostrophe, and double quotes on every Compose project. The
# blank lines around the folder are what YAML folds into single line breaks.
set -eu

folder=$(grep .)
config=/etc/bulkhead/config

# Recorded, the folder also serves a later `bulkhead start` from anywhere. One
# with a colon is not recorded, since it would be read as a list of two roots.
if [ -w $config ] && [ "${folder#*:}" = "$folder" ]; then
	{
		grep -v '^BULKHEAD_ROOT=' $config
		printf 'BULKHEAD_ROOT=%s\n' "$folder"
	} >$config.new
	chmod 644 $config.new
	mv $config.new $config
fi

# Where it could not be recorded, the working directory is the default root.
cd "$folder"
exec /usr/local/bin/bulkhead start --port-optional </dev/null
