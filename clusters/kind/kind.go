// Package kind runs a cluster whose nodes are containers, with a real kubelet,
// containerd and kube-proxy, and switches its components in place.
package kind

import (
	"context"
	"errors"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// Options are the settings that only this provider has.
type Options struct {
	// NodeImage is "auto" (the default), "official", "build" or an image's name.
	NodeImage string
	// Patches are YAML merge patches to kind's Cluster configuration.
	Patches []string
	// NoCNI leaves the network plugin out, so nodes stay not ready.
	NoCNI    bool
	Strategy skew.Strategy
	Engine   Engine
}

// Engine is a container engine that works.
type Engine struct {
	// Name is "docker" or "podman".
	Name string
	// Arch is the architecture of its containers, in Go's name.
	Arch        string
	MemoryBytes int64
}

var errUnfinished = errors.New("the kind provider is not finished")

// DetectEngine finds a container engine that works.
func DetectEngine(context.Context) (Engine, error) { return Engine{}, errUnfinished }

// Validate finds mistakes in the options before anything starts.
func Validate(Options) error { return errUnfinished }

// CheckNodeImage says why no node image can be had for a version.
func CheckNodeImage(context.Context, Options, skew.Version) error { return errUnfinished }

// Start creates a cluster.
func Start(context.Context, clusters.Config, Options) (clusters.Cluster, error) {
	return nil, errUnfinished
}

// Remove deletes what is left of a cluster.
func Remove(_ context.Context, _, _ string) error { return errUnfinished }
