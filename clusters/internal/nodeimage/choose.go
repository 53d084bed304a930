// Package nodeimage finds or builds the image that kind's nodes start from.
// The image's own Kubernetes binaries are never run, so one image serves many
// releases.
package nodeimage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

// The choices that are not the name of an image.
const (
	Auto     = "auto"
	Official = "official"
	Build    = "build"
)

// Progress is told of slow work.
type Progress func(format string, args ...any)

func (say Progress) text(text string) { say("%s", text) }

// Request says which image is wanted.
type Request struct {
	// Choice is Auto, Official, Build, or an image's name. Empty means Auto.
	Choice  string
	Version skew.Version
	Engine  engine.CLI
	Arch    string
}

// Validate checks that a choice is a known word or a well-formed image name.
func Validate(choice string) error {
	if slices.Contains([]string{"", Auto, Official, Build}, choice) {
		return nil
	}
	// A bare word is far more often a misspelt choice than an image.
	if _, err := name.ParseReference(choice); err != nil || !strings.ContainsAny(choice, "/:") {
		return fmt.Errorf("unknown node image %q: use auto, official, build, or an image as NAME:TAG", choice)
	}
	return nil
}

// Check says why no image seems to be available. It neither pulls nor builds, so
// it can miss an image that only the engine can reach.
func Check(ctx context.Context, r Request) error {
	_, err := r.firstOf(ctx, func(string, ...any) {}, func(choice string) (string, error) {
		switch choice {
		case Build:
			return "", r.checkBuild(ctx)
		case Official:
			return r.findOfficial(ctx)
		}
		return "", r.checkNamed(ctx)
	})
	return err
}

// Get returns the name of an image that the engine holds, after pulling or building it if need be.
func Get(ctx context.Context, r Request, cacheDir string, say Progress) (string, error) {
	return r.firstOf(ctx, say, func(choice string) (string, error) {
		switch choice {
		case Build:
			return builtName(r.Arch), build(ctx, r, cacheDir, say)
		case Official:
			return r.getOfficial(ctx, say)
		}
		if r.Engine.HasImage(ctx, choice) {
			return choice, nil
		}
		full, err := FullName(choice)
		if err != nil {
			return "", err
		}
		return full, r.pull(ctx, full, say)
	})
}

// firstOf tries what the request's choice stands for, in order.
func (r Request) firstOf(ctx context.Context, say Progress, try func(choice string) (string, error)) (string, error) {
	if r.Choice != Auto && r.Choice != "" {
		return try(r.Choice)
	}
	image, noOfficial := try(Official)
	if noOfficial == nil || ctx.Err() != nil {
		return image, noOfficial
	}
	say("no official node image: %v", noOfficial)
	image, noBuild := try(Build)
	if noBuild != nil {
		return "", fmt.Errorf("%w, and %w", noOfficial, noBuild)
	}
	return image, nil
}

func (r Request) checkNamed(ctx context.Context) error {
	if r.Engine.HasImage(ctx, r.Choice) {
		return nil
	}
	full, err := FullName(r.Choice)
	if err != nil {
		return err
	}
	ctx, cancel := await.Limit(ctx, registryTimeout)
	defer cancel()
	err = r.Engine.Run(ctx, "manifest", "inspect", full)
	// Podman finds an image of one platform, but refuses to print its manifest.
	if err != nil && !strings.Contains(err.Error(), "single images as manifest lists") {
		return fmt.Errorf("%s does not have %s and finds no manifest for it (%s)", r.Engine, r.Choice, engine.Reason(err))
	}
	return nil
}

// FullName spells a reference as containerd does, with its registry and tag.
func FullName(image string) (string, error) {
	if strings.HasPrefix(image, "localhost/") { // The parser takes it for a user's name.
		if !strings.ContainsAny(image, ":@") {
			image += ":" + name.DefaultTag
		}
		return image, nil
	}
	reference, err := name.ParseReference(image)
	if err != nil {
		return "", err
	}
	if reference.Context().RegistryStr() == name.DefaultRegistry {
		return strings.TrimPrefix(reference.Name(), "index."), nil
	}
	return reference.Name(), nil
}
