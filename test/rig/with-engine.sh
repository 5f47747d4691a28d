#!/bin/sh
# Usage: with-engine.sh COMMAND...
# Runs COMMAND with a Docker engine. One that is reachable is used and left
# running. Otherwise, as root, one is started and then stopped. Without either,
# COMMAND runs anyway, and each test that needs an engine says so.
set -eu

# An enclosing run has already seen to the engine.
[ -z "${BULKHEAD_TEST_RUN:-}" ] || exec "$@"

export BULKHEAD_TEST_RUN
BULKHEAD_TEST_RUN=$(date +%s)-$$
engine=

reachable() { docker version >/dev/null 2>&1; }

finish() {
	if reachable; then
		# A test that was interrupted or timed out has not removed its own.
		docker ps --all --quiet --filter "label=bulkhead.test=$BULKHEAD_TEST_RUN" |
			xargs -r docker rm --force --volumes >/dev/null || true
	fi
	if [ -n "$engine" ]; then
		kill "$engine" 2>/dev/null || true
		wait "$engine" || true
		rm -f "$log"
	fi
}
trap finish EXIT
trap 'exit 130' INT TERM HUP

start_engine() {
	log=$(mktemp)
	# Tests give containers no network, so the machine's firewall is left alone.
	# In a session of its own, the engine outlives a Ctrl-C until finish has run.
	setsid dockerd --iptables=false --ip-masq=false --ip-forward=false >"$log" 2>&1 &
	engine=$!
	deadline=$(($(date +%s) + 120))
	until reachable; do
		if ! kill -0 "$engine" 2>/dev/null || [ "$(date +%s)" -gt "$deadline" ]; then
			echo "The Docker engine did not start. Its log ends:" >&2
			tail -n 20 "$log" >&2
			return
		fi
		sleep 0.2
	done
}

if ! reachable && [ "$(id -u)" = 0 ] && "$(dirname "$0")/require.sh" docker.io dockerd; then
	# Where there is an init system, installing the package has started one.
	reachable || start_engine
fi
"$@"
