#!/bin/sh
# Usage: tool.sh PACKAGE VERSION
# Prints the path of a Go program, which is built into the user's cache the
# first time. Listing it in go.mod instead would let its requirements choose
# the versions that the product is built with.
set -eu

case $(uname) in
Darwin) cache=$HOME/Library/Caches ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
name=${1##*/}
dir=$cache/bulkhead/tools/$name-$2

[ -x "$dir/$name" ] || GOBIN=$dir go install "$1@$2" >&2
echo "$dir/$name"
