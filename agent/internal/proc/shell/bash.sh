# shellcheck shell=bash
# This begins the script that bash sources before each command of a session.
# Scripts use the descriptors up to 9, so the state file moves out of their way.
exec 251<&3 3<&-

# A command may have redefined any of these builtins as a function.
__bulkhead_dump() {
	builtin pwd
	builtin printf '\0'
	builtin declare -p
	builtin printf '\0'
	builtin declare -f
	builtin printf '\0'
	builtin alias -p
	builtin printf '\0'
} >&251

# The wrapper calls this after the command, which may have replaced the trap.
# The trap calls it if the command exits the shell.
__bulkhead_finish() {
	__bulkhead_status=$?
	builtin set +eu
	builtin trap - ERR
	[[ $__bulkhead_dumped ]] || __bulkhead_dump
	__bulkhead_dumped=yes
	builtin return "$__bulkhead_status"
}
trap '{ __bulkhead_finish; } 2>/dev/null' EXIT
