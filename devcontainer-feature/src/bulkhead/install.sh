#!/bin/sh
# Installs the agent from the binaries beside this script, and writes its
# settings. It needs only a POSIX shell, and downloads nothing. Options arrive
# as variables named after them, in capitals.
set -eu
cd "$(dirname "$0")"

fail() {
	printf 'bulkhead feature: %s\n' "$1" >&2
	exit 1
}

[ "$(id -u)" = 0 ] || fail "install.sh must run as root."

case $(uname -m) in
x86_64) binary=bin/bulkhead-linux-amd64 ;;
aarch64 | arm64) binary=bin/bulkhead-linux-arm64 ;;
*) fail "there is no agent for $(uname -m). Use an amd64 or arm64 image." ;;
esac

# Outside a dev container build, SHELL is not our option but a path.
case ${SHELL:-} in
true) shell=true ;;
false | /* | '') shell=false ;;
*) fail "the option shell is '$SHELL'. Use true or false." ;;
esac

case ${STRICT:-false} in
true) strict=true ;;
false) strict= ;;
*) fail "the option strict is '$STRICT'. Use true or false." ;;
esac

port=${PORT:-3001}
case $port in
*[!0-9]* | ??????*) false ;;
*) [ "$port" -ge 1 ] && [ "$port" -le 65535 ] ;;
esac || fail "the option port is '$port'. Use a number from 1 to 65535."

mode=${MODE:-mcpAct}
case $mode in
mcpAct | mcpPlan) ;;
*) fail "the option mode is '$mode'. Use mcpAct or mcpPlan." ;;
esac

# The user is kept by name, because uids are remapped after this script has run.
# DevPod reports the remote user as root whoever it is, so root counts only when
# the option says it. With no user, the agent takes the workspace's owner.
user=${USER:-}
case ${_REMOTE_USER:-root} in
root | root:* | 0 | 0:*) ;;
*) user=${user:-$_REMOTE_USER} ;;
esac

# setting OPTION NAME VALUE prints a line of the config file, if there is a value.
setting() {
	[ "$(printf %s "$3" | tr -d '\r\n')" = "$3" ] || fail "the option $1 holds a line break. Put it on one line."
	[ -z "$3" ] || printf '%s=%s\n' "$2" "$3"
}
config=$(
	echo BULKHEAD_CONFIG_VERSION=1
	setting shell BULKHEAD_SHELL "$shell"
	setting strict BULKHEAD_STRICT "$strict"
	setting port BULKHEAD_LISTEN "127.0.0.1:$port"
	setting mode BULKHEAD_MODE "$mode"
	setting memoryBudget BULKHEAD_MEMORY_BUDGET "${MEMORYBUDGET:-}"
	setting user BULKHEAD_USER "$user"
	setting flags BULKHEAD_FLAGS "${FLAGS:-}"
)

umask 022
mkdir -p /usr/local/bin /usr/local/share/bulkhead /etc/bulkhead /var/lib/bulkhead
# Git ignores the binaries unless they are vendored, so a fresh clone has none.
# Its container must still build, so it gets a script that says what to do.
if [ -f "$binary" ]; then
	cp -f "$binary" /usr/local/bin/bulkhead
else
	cp -f placeholder.sh /usr/local/bin/bulkhead
fi
ln -sf bulkhead /usr/local/bin/bulkhead-shell
cp -f entrypoint.sh attach.sh /usr/local/share/bulkhead/
chmod 755 /usr/local/bin/bulkhead /usr/local/share/bulkhead/*.sh
printf '%s\n' "$config" >/etc/bulkhead/config

# A new volume takes this mode, so the agent can keep its state there whichever
# user the container starts as.
chmod 1777 /var/lib/bulkhead

# Only the agent knows its flags, tools and sizes, so it is started once, with
# no client. What depends on the running container is overridden here.
if [ -f "$binary" ] && [ -n "${MEMORYBUDGET:-}${FLAGS:-}" ]; then
	trial=/usr/local/share/bulkhead/trial
	trap 'rm -rf $trial' EXIT
	mkdir -p $trial
	/usr/local/bin/bulkhead stdio --root $trial --state-dir $trial/state --shell=false --sandbox off --log-level error </dev/null ||
		fail "the agent refuses the option memoryBudget or flags, for the reason above."
fi

# The cover refuses every call that it cannot send to the agent, so it is installed only with one.
if [ -n "${WRAP:-}" ] && [ -f "$binary" ]; then
	set -f
	# shellcheck disable=SC2046 # Each name is an argument.
	/usr/local/bin/bulkhead wrap --install $(printf %s "$WRAP" | tr , ' ') || fail "the option wrap cannot be used, for the reason above."
elif [ -n "${WRAP:-}" ]; then
	echo "bulkhead feature: $WRAP is NOT covered, because the agent's binaries are missing. Run 'hostctl init' and rebuild." >&2
fi
