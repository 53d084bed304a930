package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

// conda installs conda-forge's packages with the user's own client, which
// checks them against the channel's index.
type conda struct{ listed map[Platform][]skew.Version }

func (*conda) name() string { return "conda" }

func (c *conda) usable() error {
	_, err := c.client()
	return err
}

func (*conda) client() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("none of micromamba, mamba and conda is on PATH")
}

func (c *conda) run(ctx context.Context, p Platform, args ...string) ([]byte, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	subdir, known := map[Platform]string{
		{"linux", "amd64"}: "linux-64", {"linux", "arm64"}: "linux-aarch64",
		{"darwin", "amd64"}: "osx-64", {"darwin", "arm64"}: "osx-arm64",
	}[p]
	if !known {
		return nil, fmt.Errorf("conda-forge has no Kubernetes for %s", p)
	}
	return runTool(ctx, "", []string{"CONDA_SUBDIR=" + subdir, "CONDA_REGISTER_ENVS=false", "MAMBA_REGISTER_ENVS=false"},
		client, append(args, "--override-channels", "--channel", "conda-forge")...)
}

func (c *conda) list(ctx context.Context, _ skew.Version, p Platform) ([]skew.Version, error) {
	if found, asked := c.listed[p]; asked {
		return slices.Clone(found), nil
	}
	out, err := c.run(ctx, p, "search", "--json", "kubernetes-server")
	if err != nil {
		return nil, err
	}
	type build struct{ Version string }
	var answer struct {
		Conda []build                `json:"kubernetes-server"`
		Mamba struct{ Pkgs []build } `json:"result"`
	}
	if err := json.Unmarshal(out, &answer); err != nil {
		return nil, fmt.Errorf("reading the client's search result: %w", err)
	}
	var found []skew.Version
	for _, b := range slices.Concat(answer.Conda, answer.Mamba.Pkgs) {
		if v, err := skew.Parse(b.Version); err == nil {
			found = append(found, v)
		}
	}
	c.listed = map[Platform][]skew.Version{p: slices.Clone(found)}
	return found, nil
}

func (c *conda) fetch(ctx context.Context, r Request, dir string, say Progress) error {
	say(fmt.Sprintf("installing Kubernetes %s from conda-forge, once: %s", r.Version, r.cost()))
	defer await.Remind(say, "installing Kubernetes "+r.Version.String())()
	prefix := filepath.Join(dir, "env")
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix}
	for _, program := range r.Programs {
		for _, name := range condaPackages(program) {
			if spec := fmt.Sprintf("%s==%s", name, r.Version); !slices.Contains(args, spec) {
				args = append(args, spec)
			}
		}
	}
	if _, err := c.run(ctx, r.Platform, args...); err != nil {
		return err
	}
	for _, program := range r.Programs {
		// The environment's files are links into the client's own cache.
		if err := copyProgram(filepath.Join(prefix, "bin", program), filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return nil
}

func condaPackages(program string) []string {
	switch program {
	case "kubectl":
		return []string{"kubernetes-client"}
	case "kubelet", "kube-proxy", "kubeadm":
		return []string{"kubernetes-node"}
	}
	return []string{"kubernetes-server"}
}

func copyProgram(from, to string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
