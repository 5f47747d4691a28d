# shellcheck shell=bash disable=SC2016
# This begins the script that bash sources before each command of a session.
# Scripts use the descriptors up to 9, so the state file moves out of their way.
exec 251<&3 3<&-

# The next two are strings for eval, because functions would be printed in every
# dump. They allow for a command that has redefined a builtin.
__bulkhead_dump='{
	\builtin pwd; \builtin printf \\0
	\builtin declare -p; \builtin printf \\0
	\builtin declare -f; \builtin printf \\0
	\builtin alias -p; \builtin printf \\0
} >&251'

# This runs once: after the command, which may have replaced the trap, or from
# the trap if the command exits the shell.
__bulkhead_finish='__bulkhead_status=$? __bulkhead_finish=; \builtin set +eu
'$__bulkhead_dump
trap '{ \builtin eval "$__bulkhead_finish"; } 2>&-' EXIT
