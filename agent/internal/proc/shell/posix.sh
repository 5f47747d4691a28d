# shellcheck shell=sh
# This is bash.sh for other shells, which cannot list their functions and may
# have no descriptor above 9.
exec 9<&3 3<&-

__bulkhead_dump() {
	pwd
	printf '\0'
	export -p
	printf '\0\0\0'
} >&9

__bulkhead_finish() {
	__bulkhead_status=$?
	set +eu
	[ "$__bulkhead_dumped" ] || __bulkhead_dump
	__bulkhead_dumped=yes
	return "$__bulkhead_status"
}
trap '{ __bulkhead_finish; } 2>/dev/null' EXIT
