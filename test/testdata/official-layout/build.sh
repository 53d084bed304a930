#!/usr/bin/env bash
# Builds a stand-in for kindest/node with kind's own Dockerfile, and pushes it.
#
#   build.sh BUILT_IMAGE STORAGE_CONF WORK_DIR TARGET
#
# What kind compiles or pulls is taken from skewwalk's built image instead. All
# else happens in the storage that STORAGE_CONF names.
set -euo pipefail
built=$1 storage=$2 work=$3 target=$4
here=$(cd "$(dirname "$0")" && pwd)
sources=$(go list -m -f '{{.Dir}}' sigs.k8s.io/kind)/images/base

# The parts get the paths at which the Dockerfile's compiling stages leave them.
mkdir -p "$work"/parts/{containerd/bin,runc,cri-tools/build,cni-plugins/bin,fuse-overlayfs-snapshotter/bin,_LICENSES} "$work/node"
touch "$work"/parts/{cri-tools/build/crictl,_LICENSES/none}
podman run --rm --network=none --volume "$work:/work" --entrypoint bash "$built" -ec '
	cp /usr/local/bin/{containerd,ctr,containerd-shim-runc-v2} /work/parts/containerd/bin/
	cp /usr/local/bin/containerd-fuse-overlayfs-grpc /work/parts/fuse-overlayfs-snapshotter/bin/
	cp /usr/sbin/runc /work/parts/runc/
	cp /usr/lib/cni/{host-local,loopback,ptp,portmap} /work/parts/cni-plugins/bin/
	cp --dereference /kind/programs/* /work/node/'

export CONTAINERS_STORAGE_CONF=$storage
tar --create --directory="$work/parts" . | podman import --quiet - localhost/parts
mmdebstrap --quiet --variant=minbase --dpkgopt=force-unsafe-io trixie - | podman import --quiet - localhost/debian
sed -e '/ AS go-build$/,/^FROM base AS build$/{/^FROM base AS build$/!d}' -e 's|--from=build-[a-z-]*|--from=localhost/parts|' \
	"$sources/Dockerfile" >"$work/Dockerfile"
build() { podman build --quiet --pull=never --layers=false --format=docker "$@"; }
build --network=host --build-arg BASE_IMAGE=localhost/debian --tag localhost/base --file "$work/Dockerfile" "$sources"

# preload PROGRAM PATH NAME [ARGUMENT] wraps a program under the name of an official node's image.
preload() {
	tar --create --directory="$work/node" --transform="s|.*|${2#/}|" "$1" |
		podman import --quiet --change "ENTRYPOINT [\"$2\"${4:+, \"$4\"}]" --change 'ENV PATH=/usr/local/bin' - "$3"
	podman save --quiet --output "$work/node/$1.tar" "$3"
}
preload etcd /usr/local/bin/etcd "registry.k8s.io/etcd:$("$work/node/etcd" --version | awk 'NR == 1 { print $3 }')-0"
preload coredns /coredns "registry.k8s.io/coredns/coredns:v$("$work/node/coredns" --version | sed -n 's/^CoreDNS-//p')"
preload pause /pause "$(sed -n 's/^ *sandbox_image = "\(.*\)"/\1/p' "$sources/files/etc/containerd/config.toml")" -P

build --network=none --volume "$work/node:/preload" --build-arg "VERSION=${target##*:}" --tag localhost/node "$here"
podman push --quiet --tls-verify=false localhost/node "$target"
