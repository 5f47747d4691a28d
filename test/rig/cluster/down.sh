#!/bin/sh
# Usage: down.sh DIR
# Ends the cluster that up.sh started in DIR. Its logs stay in DIR/run.
set -eu

run=$(cd "${1:?usage: down.sh DIR}" && pwd -P)/run
[ -f "$run/pids" ] || exit 0

# An id may have passed to another process, which would not be working in this folder.
ours() { case $(readlink "/proc/$1/cwd") in "$run" | "$run"/*) ;; *) false ;; esac }

while read -r pid; do
	if ours "$pid"; then kill -KILL "$pid"; fi
	while ours "$pid"; do sleep 0.1; done
done <"$run/pids"
rm -f "$run/pids" "$run/disk"
