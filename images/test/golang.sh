#!/bin/sh
# Fills the folder $1 with a build context for Dockerfile.golang: this machine's
# Go, and the agent's dependencies both unpacked and compiled. What a build does
# not read is left out, since the engine copies every file several times.
set -eu
cd "$(dirname "$0")/../.."

mkdir "$1/toolchain"
tar -C "$(go env GOROOT)" -ch --exclude=src/cmd --exclude=testdata --exclude='*_test.go' VERSION go.env bin pkg src |
	tar -C "$1/toolchain" -x
chmod -R u+w "$1/toolchain"

downloaded=$(go env GOMODCACHE)/cache/download
GOPROXY=file://$downloaded GOMODCACHE=$1/modules GOCACHE=$1/compiled CGO_ENABLED=0 \
	go build -modcacherw -trimpath -o /dev/null ./agent
find "$1/modules" -type f \( -name '*.zip' -o -name '*_test.go' \) -exec rm -f {} +
