#!/bin/sh
# The first process of the node's guest. The kernel's command line gives it the
# ports API and KUBELET, and the name IMAGE.
set -eu
if [ $$ != 1 ] || [ ! -f /image.tar ]; then
	echo "This is only for the guest that up.sh starts." >&2
	exit 1
fi
export PATH=/usr/sbin:/usr/bin

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mountpoint -q /dev || mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /etc/cni/net.d
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
seq -f /volumes/%g 100 | xargs mkdir -p

busybox modprobe -a virtio_pci virtio_net overlay veth
hostname localhost
echo 127.0.0.1 localhost >/etc/hosts
: >/etc/resolv.conf
busybox ip link set lo up
busybox ip address add 10.0.2.15/24 dev eth0
busybox ip link set eth0 up

cat >/etc/cni/net.d/pods.conf <<END
{"cniVersion": "1.0.0", "name": "pods", "type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${IMAGE:?}"
cni.bin_dir = "/usr/lib/cni"
END
cat >/etc/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
port: ${KUBELET:?}
tlsCertFile: /root/cert.pem
tlsPrivateKeyFile: /root/key.pem
authentication: {x509: {clientCAFile: /root/cert.pem}}
makeIPTablesUtilChains: false
# At the usual period, a full volume can go unnoticed for longer than a test waits.
volumeStatsAggPeriod: 10s
END
sed -i "s|server: .*|server: https://10.0.2.100:${API:?}\n    tls-server-name: localhost|" /root/kubeconfig

containerd --log-level=warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
ctr --namespace k8s.io images import /image.tar
kubelet --config=/etc/kubelet.yaml --kubeconfig=/root/kubeconfig --node-ip=10.0.2.15
