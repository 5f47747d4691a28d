#!/bin/sh
# Usage: disk.sh ROOT.tar
# Makes the node's vmlinuz and disk in the working directory, which has up.sh's
# keys and image. The packages are unpacked for the guest, and not installed here.
set -eu
umask 022

mkdir tree packages
tar -C tree -xf "$1"
kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: \(linux-image-[0-9].*\)/\1/p' | head -n 1)
(cd packages && apt-get download -qq -o APT::Sandbox::User=root "$kernel" busybox-static containerd containernetworking-plugins runc)
for package in packages/*.deb; do
	dpkg-deb --fsys-tarfile "$package" | tar -C tree -x --keep-directory-symlink
done
mv tree/boot/vmlinuz-* vmlinuz
busybox depmod -b tree "${kernel#linux-image-}"

cp "$(command -v kubelet)" tree/usr/bin
cp "$(dirname "$0")/init.sh" tree/init
mv image.tar tree
cp cert.pem key.pem kubeconfig tree/root
mkfs.ext4 -q -d tree disk 16G
rm -r tree packages
