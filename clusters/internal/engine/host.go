package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// DockerHub is the registry of an image whose name has none.
const DockerHub = "docker.io"

// Host describes the machine that an engine's containers run on.
type Host struct {
	// Arch is in Go's name.
	Arch        string
	MemoryBytes int64
	Rootless    bool
	CgroupV2    bool
	// CanLimit says that containers get the cpu, memory and pids controllers.
	CanLimit bool
	// Hub is where the engine looks for Docker Hub's images, in its own order.
	Hub []Registry
}

// Registry is a registry's host, and any path that comes before an image's name.
type Registry struct {
	Location string
	Insecure bool
}

// Host asks the engine about its machine, which also shows that it answers.
func (c CLI) Host(ctx context.Context) (Host, error) {
	if c == Docker {
		// Podman's wrapper has the same name, and kind drives the two differently.
		version, err := c.Output(ctx, "-v")
		if err != nil {
			return Host{}, err
		}
		if !strings.HasPrefix(version, "Docker version") {
			return Host{}, fmt.Errorf("it is another program under Docker's name (%s)", version)
		}
	}
	out, err := c.Output(ctx, "info", "--format", "{{json .}}")
	if err != nil {
		return Host{}, err
	}
	return parseHost(out)
}

type dockerInfo struct {
	Architecture, OSType              string
	MemTotal                          int64
	CgroupVersion, CgroupDriver       string
	MemoryLimit, PidsLimit, CPUShares bool
	SecurityOptions, ServerErrors     []string
	RegistryConfig                    struct{ Mirrors []string }
}

type podmanInfo struct {
	Host struct {
		Arch, CgroupVersion string
		MemTotal            int64
		CgroupControllers   []string
		Security            struct{ Rootless bool }
	}
	Registries struct {
		Hub struct {
			Registry
			Mirrors []Registry
		} `json:"docker.io"`
	}
}

func parseHost(text string) (Host, error) {
	var info struct {
		dockerInfo
		podmanInfo
	}
	if err := json.Unmarshal([]byte(text), &info); err != nil {
		return Host{}, fmt.Errorf("reading the engine's description of itself: %w", err)
	}
	switch {
	case len(info.ServerErrors) > 0: // Docker exits 0 without a daemon.
		return Host{}, errors.New(strings.Join(info.ServerErrors, "; "))
	case info.Host.Arch != "":
		return info.podmanInfo.host(), nil
	case info.Architecture == "":
		return Host{}, errors.New("no daemon answered")
	case info.OSType == "windows":
		return Host{}, errors.New("it runs Windows containers: switch it to Linux containers")
	}
	return info.dockerInfo.host(), nil
}

func (i dockerInfo) host() Host {
	host := Host{
		Arch:        strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(i.Architecture),
		MemoryBytes: i.MemTotal,
		Rootless:    slices.Contains(i.SecurityOptions, "name=rootless"),
		CgroupV2:    i.CgroupVersion == "2",
		CanLimit:    i.CgroupDriver != "none" && i.MemoryLimit && i.PidsLimit && i.CPUShares,
	}
	for _, mirror := range i.RegistryConfig.Mirrors {
		scheme, location, _ := strings.Cut(strings.TrimSuffix(mirror, "/"), "://")
		host.Hub = append(host.Hub, Registry{location, scheme == "http"})
	}
	host.Hub = append(host.Hub, Registry{Location: DockerHub})
	return host
}

func (i podmanInfo) host() Host {
	controllers, hub := i.Host.CgroupControllers, i.Registries.Hub
	if hub.Location == "" {
		hub.Location = DockerHub
	}
	has := func(controller string) bool { return slices.Contains(controllers, controller) }
	return Host{
		Arch:        i.Host.Arch,
		MemoryBytes: i.Host.MemTotal,
		Rootless:    i.Host.Security.Rootless,
		CgroupV2:    i.Host.CgroupVersion == "v2",
		// Not every release lists them.
		CanLimit: controllers == nil || has("cpu") && has("memory") && has("pids"),
		Hub:      append(hub.Mirrors, hub.Registry),
	}
}
