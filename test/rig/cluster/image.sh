#!/bin/sh
# Usage: image.sh ROOT.tar HOST/workspace:1
# Makes the image of workspaces, which also serves as the pause image, in the working directory:
#
#   image.tar  is for the node to import.
#   registry/  is for a web server, because DevPod asks an image's registry for its
#              configuration. It also has the tag "absent", which the node cannot pull.
set -eu
umask 022

mkdir -p image/added/etc image/added/home/dev registry/v2/workspace/manifests registry/v2/workspace/blobs
cp "$1" image/layer.tar
cd image

add() { { tar -xOf layer.tar "./etc/$1" && echo "$2"; } >"added/etc/$1"; }
add passwd dev:x:1000:1000::/home/dev:/bin/sh
add group dev:x:1000:
add shadow 'dev:*:20000::::::'
chmod 600 added/etc/shadow
chown 1000:1000 added/home/dev
tar -C added -cf added.tar etc home

digest() { echo "sha256:$(sha256sum "$1" | cut -d' ' -f1)"; }
cat >config.json <<END
{"architecture": "amd64", "os": "linux",
 "config": {"Cmd": ["sleep", "infinity"], "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "DEVPOD_DISABLE_TELEMETRY=true"]},
 "rootfs": {"type": "layers", "diff_ids": ["$(digest layer.tar)", "$(digest added.tar)"]}}
END
echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$2\"], \"Layers\": [\"layer.tar\", \"added.tar\"]}]" >manifest.json
tar -cf ../image.tar manifest.json config.json layer.tar added.tar

served=../registry/v2
touch $served/index.html
cp config.json "$served/workspace/blobs/$(digest config.json)"
tee $served/workspace/manifests/1 >$served/workspace/manifests/absent <<END
{"schemaVersion": 2, "layers": [],
 "config": {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": "$(digest config.json)", "size": $(wc -c <config.json)}}
END
rm -r ../image
