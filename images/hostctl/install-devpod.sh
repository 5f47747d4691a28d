#!/bin/sh
# Leaves DevPod at /usr/local/bin/devpod. What is downloaded is always checked
# against a checksum, and a binary that was supplied is checked if one is given.
set -eu

devpod=/usr/local/bin/devpod
release=https://github.com/loft-sh/devpod/releases/download/v0.6.15
url=${DEVPOD_URL:-}
sha256=${DEVPOD_SHA256:-}

fail() {
	echo "$1" >&2
	exit 1
}

if [ ! -f $devpod ]; then
	if [ -z "$url" ]; then
		case $(uname -m) in
		x86_64) arch=amd64 pinned=cc50bce09229d5a6d448ac1d4494327f4b8f7a20321e5fcee3bfec1aef0d20c5 ;;
		aarch64) arch=arm64 pinned=9226161e0c9f5a45d0f8d1778f940498e787b650f0e0fcf3c29f1f67e7a3f272 ;;
		*) fail "DevPod has no release for $(uname -m). Put a build of it at stage/bin/devpod." ;;
		esac
		url=$release/devpod-linux-$arch
		sha256=${sha256:-$pinned}
	fi
	[ -n "$sha256" ] || fail "DEVPOD_URL has no checksum. Give DEVPOD_SHA256 too."
	wget -q -O $devpod "$url"
fi

if [ -n "$sha256" ]; then
	echo "$sha256  $devpod" | sha256sum -c - >/dev/null || fail "DevPod does not have the checksum $sha256. Check where it came from."
fi
chmod 755 $devpod
