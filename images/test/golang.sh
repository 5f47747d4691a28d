#!/bin/sh
# Fills the folder $1 with a build context for Dockerfile.golang: this machine's
# Go, and the agent's dependencies both unpacked and compiled.
set -eu
cd "$(dirname "$0")/../.."

cp -RL "$(go env GOROOT)" "$1/toolchain"
downloaded=$(go env GOMODCACHE)/cache/download
GOPROXY=file://$downloaded GOMODCACHE=$1/modules GOCACHE=$1/compiled CGO_ENABLED=0 \
	go build -modcacherw -trimpath -o /dev/null ./agent
chmod -R u+w "$1"
