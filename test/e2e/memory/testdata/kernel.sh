#!/bin/sh
# Usage: kernel.sh DIR
# Leaves Debian's or Ubuntu's kernel for virtual machines at DIR/vmlinuz.
set -eu
cd "$1"

download() {
	package=$(apt-cache depends linux-image-cloud-amd64 linux-image-virtual 2>/dev/null |
		sed -n 's/^ *Depends: \(linux-image-[0-9].*\)/\1/p' | head -n 1)
	[ -n "$package" ] && apt-get download -qq "$package"
}

# A new machine's package lists are missing, or name a kernel that has been replaced.
if ! download; then
	[ "${CI:-}" = true ]
	apt-get update -qq
	download
fi
dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards '*/vmlinuz*' >vmlinuz
rm ./*.deb
