#!/bin/sh
# Writes to $1 the root file system of a small image with git, curl and ps, as
# a tar file, with the debootstrap $2. It is this machine's own release, from its
# own mirror, so that the machine's compilers run when they are mounted into it.
set -eu

tree=$(mktemp -d)
trap 'rm -rf --one-file-system "$tree"' EXIT
chmod 755 "$tree"

# shellcheck source=/dev/null
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# With no mirror named, debootstrap takes the release's default.
# shellcheck disable=SC2016 # apt expands $(REPO_URI)
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $release" | grep -m1 '^http' || true)

"$2" --variant=minbase --include=git,ca-certificates,procps,curl "$release" "$tree" ${mirror:+"$mirror"}
rm -rf "$tree"/var/cache/apt/archives/*.deb "$tree"/var/lib/apt/lists/* "$tree"/usr/share/doc "$tree"/usr/share/locale
tar -C "$tree" -cf "$1" .
