#!/bin/sh
# Usage: require.sh PACKAGE [PROGRAM]
# Succeeds if PROGRAM is on PATH, or with CI=true once the Debian package is
# installed. Nothing else in the project installs anything system-wide.
set -eu

if [ $# -gt 1 ] && command -v "$2" >/dev/null; then
	exit 0
fi
[ "${CI:-}" = true ] || exit 1

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$1" >/dev/null
