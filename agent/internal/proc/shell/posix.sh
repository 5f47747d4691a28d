# shellcheck shell=sh disable=SC2016
# This is bash.sh for other shells, which cannot list their functions and may
# have no descriptor above 9.
exec 9<&3 3<&-

__bulkhead_dump='{ pwd; printf \\0; export -p; printf \\0\\0\\0; } >&9'

__bulkhead_finish='__bulkhead_status=$? __bulkhead_finish=; set +eu
'$__bulkhead_dump
trap '{ eval "$__bulkhead_finish"; } 2>&-' EXIT
