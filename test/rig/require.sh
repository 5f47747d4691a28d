#!/bin/sh
# Usage: require.sh PACKAGE [PROGRAM]
# Succeeds if PROGRAM is on PATH, or with CI=true once the Debian package is
# installed. Nothing else in the project installs anything system-wide.
# Exit 1 says to skip what needs the package; any other failure is an error.
set -eu

if [ $# -gt 1 ] && command -v "$2" >/dev/null; then
	exit 0
fi
if [ "${CI:-}" != true ]; then
	echo "SKIP: what needs ${2:-$1}, which this machine lacks (Debian package $1)" >&2
	exit 1
fi

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq || exit 2
apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$1" >/dev/null || exit 2
