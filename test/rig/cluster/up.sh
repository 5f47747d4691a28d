#!/bin/sh
# Usage: variables=$(up.sh DIR) && eval "$variables"
# Starts a Kubernetes cluster of one node in DIR, and prints the variables that
# give it to the tests. `down.sh DIR` ends it. It needs root on Debian for amd64,
# micromamba, and the packages busybox-static, debootstrap and qemu-system-x86.
#
# The control plane is plain processes on loopback. A kubelet changes the kernel
# that it runs on, so it runs in an emulated guest that reaches only the API server.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:?usage: up.sh DIR}"
dir=$(cd "$1" && pwd)
cd "$dir"
umask 077
"$here/down.sh" .
trap '"$here/down.sh" .; echo "The cluster did not start. Its logs are in $dir/run." >&2' EXIT
trap 'exit 130' INT TERM HUP

api=16443 etcd=16444 peer=16445 registry=16446 kubelet=16447
image=localhost:$registry/workspace

# Downloads are kept for the next time, and everything in run/ is made anew.
[ -d tools ] || micromamba create --yes --quiet --prefix "$dir/tools" --override-channels --channel conda-forge \
	kubernetes-server=1.34 kubernetes-client=1.34 etcd=3.4 >&2
[ -f root.tar ] || "$here/../../../images/test/debian.sh" "$dir/root.tar" debootstrap >&2
export PATH="$dir/tools/bin:$PATH" KUBECONFIG="$dir/run/kubeconfig" KUBECACHEDIR="$dir/run/cache"
rm -rf run
mkdir run
cd run

start() {
	setsid "$@" </dev/null >"$1.log" 2>&1 &
	echo $! >>pids
}

await() {
	deadline=$(($(date +%s) + 600))
	until "$@" >await.log 2>&1; do
		xargs kill -0 <pids
		[ "$(date +%s)" -lt "$deadline" ]
		sleep 2
	done
}

# One certificate is the authority, every server and the administrator.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -keyout key.pem -out cert.pem \
	-subj /O=system:masters/CN=admin -addext subjectAltName=DNS:localhost,IP:127.0.0.1 2>openssl.log
{
	kubectl config set-cluster test --server="https://127.0.0.1:$api" --certificate-authority=cert.pem --embed-certs
	kubectl config set-credentials admin --client-certificate=cert.pem --client-key=key.pem --embed-certs
	kubectl config set-context test --cluster=test --user=admin
	kubectl config use-context test
} >/dev/null

start etcd --data-dir=etcd --name=test --initial-cluster="test=http://127.0.0.1:$peer" \
	--listen-peer-urls="http://127.0.0.1:$peer" --initial-advertise-peer-urls="http://127.0.0.1:$peer" \
	--listen-client-urls="https://127.0.0.1:$etcd" --advertise-client-urls="https://127.0.0.1:$etcd" \
	--cert-file=cert.pem --key-file=key.pem --trusted-ca-file=cert.pem --client-cert-auth
# audit.log shows which of the role's rights the tests' users have needed.
echo '{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}' >audit.json
start kube-apiserver --audit-policy-file=audit.json --audit-log-path=audit.log \
	--bind-address=127.0.0.1 --secure-port=$api --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
	--etcd-servers="https://127.0.0.1:$etcd" --etcd-cafile=cert.pem --etcd-certfile=cert.pem --etcd-keyfile=key.pem \
	--tls-cert-file=cert.pem --tls-private-key-file=key.pem --client-ca-file=cert.pem --authorization-mode=RBAC \
	--service-account-issuer=test --service-account-key-file=cert.pem --service-account-signing-key-file=key.pem \
	--kubelet-client-certificate=cert.pem --kubelet-client-key=key.pem --kubelet-preferred-address-types=Hostname \
	--service-cluster-ip-range=10.96.0.0/24
await kubectl get --raw /readyz
start kube-scheduler --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
start kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false \
	--root-ca-file=cert.pem --service-account-private-key-file=key.pem --flex-volume-plugin-dir=plugins --node-monitor-grace-period=5m
"$here/volumes.sh" | kubectl create --filename=- >/dev/null

"$here/image.sh" ../root.tar "$image:1"
start busybox httpd -f -p "127.0.0.1:$registry" -h registry

"$here/disk.sh" ../root.tar >&2
start qemu-system-x86_64 -accel tcg -smp 1 -m 3072 -nodefaults -display none -no-reboot -serial file:console.log \
	-kernel vmlinuz -drive file=disk,format=raw,if=none,id=disk,cache=unsafe -device nvme,drive=disk,serial=disk \
	-append "root=/dev/nvme0n1 rw init=/init console=ttyS0 quiet panic=-1 mitigations=off no_timer_check API=$api KUBELET=$kubelet IMAGE=$image:1" \
	-device virtio-net-pci,netdev=net,romfile= \
	-netdev "user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:$kubelet-:$kubelet,guestfwd=tcp:10.0.2.100:$api-cmd:busybox nc 127.0.0.1 $api"
await kubectl wait --for=condition=Ready node/localhost --timeout=10s

trap - EXIT
cat <<END
export BULKHEAD_TEST_KUBECONFIG='$KUBECONFIG' PATH="\$PATH":'$dir/tools/bin'
export BULKHEAD_TEST_CLUSTER_IMAGE=$image:1
END
