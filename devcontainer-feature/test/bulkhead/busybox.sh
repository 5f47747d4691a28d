#!/bin/sh
# The defaults hold with no libc, no bash, and an entrypoint that is not root.
exec "$(dirname "$0")/test.sh"
