#!/bin/sh
# Usage: unpack.sh DIR PACKAGE PATTERN
# Leaves at DIR/file the file of a Debian package that matches PATTERN. It
# installs nothing, so any user can run it.
set -eu
cd "$1"

download() { apt-get download -qq "$1" && ls ./*.deb >/dev/null; }

# A new machine's package lists are missing, or name a version that has been replaced.
if ! download "$2"; then
	[ "${CI:-}" = true ]
	apt-get update -qq
	download "$2"
fi
for package in ./*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -xO --wildcards "$3" >file
	rm "$package"
done
chmod 755 file
