#!/bin/sh
# Writes to $1 the root file system of an image that has the static BusyBox $2
# and nothing else (no libc, bash or git), as a tar file.
set -eu

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
chmod 755 "$tree"
cd "$tree"

mkdir bin etc home root tmp var
chmod 1777 tmp
cp "$2" bin/busybox
for applet in $(bin/busybox --list | grep -vx busybox); do
	ln -s busybox "bin/$applet"
done
printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534:nobody:/home:/bin/false >etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >etc/group
tar --owner=0 --group=0 -cf "$1" .
