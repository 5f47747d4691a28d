#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. It makes what a container runtime would: a 256 MiB
# cgroup behind a read-only mount. In it run a 100 MiB bystander and the agent,
# as an ordinary user, with the second serial port for the agent's stdio.
set -eu
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /etc /tmp /work /home/dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo 'dev:x:1000:1000::/home/dev:/bin/sh' >/etc/passwd
chown 1000:1000 /work /home/dev
chmod 1777 /tmp

echo '+memory +pids +cpu' >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/box
echo 256M >/sys/fs/cgroup/box/memory.max
echo 1 >/sys/fs/cgroup/box/memory.oom.group
echo $$ >/sys/fs/cgroup/box/cgroup.procs
mount -o remount,ro /sys/fs/cgroup

cd /work
su dev -c 'bulkhead doctor >/tmp/doctor' || true
su dev -c 'exec load -mib 100 -hold 1h -ready /tmp/ready' &
until [ -e /tmp/ready ]; do sleep 0.1; done

exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo ready
su dev -c 'exec bulkhead stdio --shell'
