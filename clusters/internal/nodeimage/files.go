package nodeimage

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/skewwalk/skewwalk/clusters/internal/ociimage"
)

const (
	// ProgramsDir exists only in a built image. It holds etcd, coredns and pause,
	// for which an official image has ready-made images.
	ProgramsDir = "/kind/programs"
	// PauseImage is what a built image's containerd starts sandboxes from.
	PauseImage = "skewwalk.local/pause:catatonit"

	kindModule = "sigs.k8s.io/kind@v0.33.0"
	units      = "etc/systemd/system/"
)

// kindFiles are taken from the base image's files in kind's Go module.
var kindFiles = []string{
	"usr/local/bin/entrypoint",
	"kind/bin/create-kubelet-cgroup-v2.sh",
	"kind/bin/undo-mount-hacks.sh",
	"etc/default/kubelet",
	"etc/sysctl.d/10-network-magic.conf",
	"etc/sysctl.d/10-network-security.conf",
	units + "containerd.service",
	units + "containerd-fuse-overlayfs.service",
	units + "kubelet.service",
	units + "kubelet.slice",
	units + "kubelet.service.d/10-kubeadm.conf",
	units + "kubelet.service.d/11-kind.conf",
	units + "undo-mount-hacks.service",
}

var ownFiles = ociimage.Files{
	{Path: "etc/containerd/config.toml", Mode: 0o644, Text: `version = 2

[proxy_plugins."fuse-overlayfs"]
  type = "snapshot"
  address = "/run/containerd-fuse-overlayfs.sock"

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + PauseImage + `"
  restrict_oom_score_adj = true
  tolerate_missing_hugepages_controller = true

[plugins."io.containerd.grpc.v1.cri".containerd]
  snapshotter = "overlayfs"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "/etc/cni/net.d"
`},
	{Path: "etc/systemd/journald.conf.d/node.conf", Mode: 0o644, Text: "[Journal]\nReadKMsg=no\n"},
	{Path: "etc/kubernetes/manifests/", Mode: 0o755},
	// A network plugin that the user installs copies itself to /opt/cni/bin.
	{Path: "opt/cni/bin", Link: "/usr/lib/cni"},
	{Path: ProgramsDir + "/pause", Link: "/usr/bin/catatonit"},
	enabled("containerd.service"),
	enabled("kubelet.service"),
	enabled("undo-mount-hacks.service"),
	// These would act on the host's kernel or consoles, or wait for an answer.
	masked("systemd-binfmt.service"),
	masked("systemd-modules-load.service"),
	masked("systemd-firstboot.service"),
	masked("getty.target"),
}

func enabled(unit string) ociimage.File {
	return ociimage.File{Path: units + "multi-user.target.wants/" + unit, Link: "../" + unit}
}

func masked(unit string) ociimage.File {
	return ociimage.File{Path: units + unit, Link: "/dev/null"}
}

// needsSysResource matches the settings that keep a unit from starting on a
// host without CAP_SYS_RESOURCE.
var needsSysResource = regexp.MustCompile(`(?m)^(Limit[A-Z]+|OOMScoreAdjust)=.*\n`)

func readKindFiles(ctx context.Context, work string) (ociimage.Files, error) {
	module, err := downloadModule(ctx, work, kindModule)
	if err != nil {
		return nil, err
	}
	var files ociimage.Files
	for _, path := range kindFiles {
		text, err := os.ReadFile(filepath.Join(module, "images", "base", "files", path))
		if err != nil {
			return nil, err
		}
		file := ociimage.File{Path: path, Mode: 0o644, Text: needsSysResource.ReplaceAllString(string(text), "")}
		if strings.Contains(path, "/bin/") {
			file.Mode = 0o755
		}
		files = append(files, file)
	}
	return files, nil
}
