# shellcheck shell=sh
# Sourced by each scenario, which runs in its container's workspace folder.
set -eu

tries=0
until status=$(bulkhead status --json); do
	tries=$((tries + 1))
	[ $tries -lt 60 ] || { echo "The entrypoint did not start the agent." && exit 1; }
	sleep 1
done

# has TEXT and lacks TEXT look in the status, ignoring its white space.
holds() { printf %s "$status" | tr -d ' \n' | grep -qF "$(printf %s "$1" | tr -d ' ')"; }
has() { holds "$1" || { echo "$1 is missing from $status" && exit 1; }; }
lacks() { ! holds "$1" || { echo "$1 should not be in $status" && exit 1; }; }
