package kind

import (
	"errors"
	"os"
	"path"
	"path/filepath"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/skewwalk/skewwalk/clusters/internal/ociimage"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

const shareMount = "/skewwalk"

// share is a folder of this machine that every node mounts, which is much faster
// than piping binaries through the engine. It has no subfolders, so its owner can
// delete what the nodes' root wrote.
type share string

func (s share) onHost(name string) string { return filepath.Join(string(s), name) }
func (s share) onNode(name string) string { return path.Join(shareMount, name) }

// create also gives kind the file from which it learns which kubeadm to write a
// configuration for, whatever the image itself was built with.
func (s share) create(first skew.Version) error {
	if err := os.Mkdir(string(s), 0o755); err != nil {
		return err
	}
	return os.WriteFile(s.onHost("version"), []byte(first.Tag()+"\n"), 0o644)
}

func (s share) mounts() []v1alpha4.Mount {
	return []v1alpha4.Mount{
		{HostPath: string(s), ContainerPath: shareMount},
		{HostPath: s.onHost("version"), ContainerPath: "/kind/version", Readonly: true},
	}
}

// add makes a file of this machine visible to the nodes.
func (s share) add(source, name string) (err error) {
	if source, err = filepath.EvalSymlinks(source); err != nil {
		return err
	}
	if os.Link(source, s.onHost(name)) == nil {
		return nil
	}
	out, err := os.OpenFile(s.onHost(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(ociimage.TarFile(source).Write(out), out.Close())
}
