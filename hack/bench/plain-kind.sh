#!/usr/bin/env bash
# The upgrade as it is done without skewwalk: kind, kubeadm and kubectl, with their defaults.
#
#   plain-kind.sh image    as a --check of a walk: bakes that walk's programs and images into $IMAGE
#   plain-kind.sh walk     creates a cluster from $IMAGE, upgrades it and deletes it
#
# The benchmark sets WORK (a folder that holds kind), NAME, IMAGE, FROM, TO and KIND_EXPERIMENTAL_PROVIDER.
set -euo pipefail
engine=$KIND_EXPERIMENTAL_PROVIDER

# A built node image has no Kubernetes in it, and plain kind expects it there.
image() {
	[[ $SKEWWALK_STAGE == "$TO/kube-proxy" ]] || return 0
	local node
	node=$(kubectl get node control-plane-1 -o 'jsonpath={.spec.providerID}')
	node=${node##*/}
	cp "$(command -v kubectl)" "$WORK/kubectl"
	"$engine" exec "$node" ctr --namespace=k8s.io images list --quiet | grep '^skewwalk.local/' | grep -v -e /agent: -e @ >"$WORK/images"
	# shellcheck disable=SC2046 # one word for each image
	"$engine" exec "$node" ctr --namespace=k8s.io images export /var/lib/skewwalk/images.tar $(<"$WORK/images")

	trap '"$engine" rm --force "$NAME" >/dev/null' EXIT
	"$engine" run --detach --name "$NAME" --privileged --network none --stop-signal KILL --entrypoint containerd \
		"$("$engine" inspect --format '{{.Config.Image}}' "$node")"
	"$engine" exec "$node" tar --create --directory=/var/lib skewwalk | "$engine" exec --interactive "$NAME" tar --extract --directory=/kind
	"$engine" cp "$WORK/kubectl" "$NAME:/usr/bin/kubectl"
	"$engine" exec "$NAME" sh -ec "cd /kind/skewwalk; ctr --namespace=k8s.io images import --no-unpack images.tar; rm images.tar
		mv kubeadm-$FROM /usr/bin/kubeadm; mv kubelet-$FROM /usr/bin/kubelet; echo v$FROM >/kind/version"
	"$engine" commit --change 'ENTRYPOINT ["/usr/local/bin/entrypoint", "/sbin/init"]' --change 'STOPSIGNAL SIGRTMIN+3' "$NAME" "$IMAGE"
}

tag_of() { sed -n "s,^skewwalk.local/$1:,,p" "$WORK/images"; }

create() {
	kind create cluster --name "$NAME" --image "$IMAGE" --config - <<-CONFIG
		kind: Cluster
		apiVersion: kind.x-k8s.io/v1alpha4
		nodes: [{role: control-plane}, {role: worker}, {role: worker}]
		networking: {disableDefaultCNI: true, dnsSearch: []}
		kubeadmConfigPatches:
		- '{kind: ClusterConfiguration, imageRepository: skewwalk.local,
		    etcd: {local: {imageTag: $(tag_of etcd)}}, dns: {imageTag: $(tag_of coredns)}}'
	CONFIG
	# As on a built image: no upstream for DNS, and ptp with a route for each node.
	kubectl -n kube-system create configmap coredns --dry-run=client -o yaml \
		--from-literal=Corefile=$'.:53 {\nhealth\nready\nkubernetes cluster.local\n}' | kubectl replace -f -
	local node other range address
	for node in "${nodes[@]}"; do
		range=$(kubectl wait node "$node" --for='jsonpath={.spec.podCIDR}' --timeout=2m -o 'jsonpath={.spec.podCIDR}')
		address=$(kubectl get node "$node" -o 'jsonpath={.status.addresses[0].address}')
		"$engine" exec --interactive "$node" sh -ec 'mkdir -p /etc/cni/net.d; cat >/etc/cni/net.d/10-ptp.conflist' <<-CNI
			{"cniVersion": "0.3.1", "name": "plain", "plugins": [
			  {"type": "ptp", "ipam": {"type": "host-local", "subnet": "$range", "routes": [{"dst": "0.0.0.0/0"}]}}]}
		CNI
		for other in "${nodes[@]}"; do
			[[ $other == "$node" ]] || "$engine" exec "$other" ip route replace "$range" via "$address"
		done
	done
	kubectl wait nodes --all --for=condition=Ready --timeout=5m
	kubectl -n kube-system rollout status deployment/coredns --timeout=5m
}

# A new kubelet restarts the control plane's pods, and kubectl does not wait for them.
eventually() {
	local deadline=$((SECONDS + 300))
	until "$@"; do
		((SECONDS < deadline)) || return 1
		sleep 0.5
	done
}

# Like skewwalk, it leaves etcd and CoreDNS alone and skips the checks that pull images.
upgrade() {
	local node
	for node in "${nodes[@]}"; do
		"$engine" exec "$node" mv "/kind/skewwalk/kubeadm-$TO" /usr/bin/kubeadm
		if [[ $node == "${nodes[0]}" ]]; then
			"$engine" exec "$node" kubeadm upgrade apply "v$TO" --yes --etcd-upgrade=false --skip-phases=preflight,addon/coredns
		else
			eventually "$engine" exec "$node" kubeadm upgrade node --skip-phases=preflight
		fi
		eventually kubectl drain "$node" --ignore-daemonsets --timeout=5m
		"$engine" exec "$node" sh -ec "mv /kind/skewwalk/kubelet-$TO /usr/bin/kubelet; systemctl restart kubelet"
		eventually kubectl wait node "$node" --for="jsonpath={.status.nodeInfo.kubeletVersion}=v$TO" --timeout=5m
		eventually kubectl uncordon "$node"
	done
	eventually kubectl -n kube-system rollout status daemonset/kube-proxy --timeout=5m
	eventually kubectl wait nodes --all --for=condition=Ready --timeout=5m
}

walk() {
	export PATH=$WORK:$PATH KUBECONFIG=$WORK/kubeconfig KUBECACHEDIR=$WORK/cache
	nodes=("$NAME-control-plane" "$NAME-worker" "$NAME-worker2")
	trap 'kind delete cluster --name "$NAME"' EXIT
	create
	upgrade
}

case ${1:-} in
image) image ;;
walk) walk ;;
*) echo "usage: plain-kind.sh image|walk" >&2; exit 2 ;;
esac
