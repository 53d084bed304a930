// Package nodeimage finds or builds the image that kind's nodes start from.
// The image's own Kubernetes binaries are never run, so one image serves many
// releases.
package nodeimage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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

const (
	officialRepository = "kindest/node"
	registryTimeout    = 8 * time.Second
)

// Request says which image is wanted.
type Request struct {
	// Choice is Auto, Official, Build, or an image's name. Empty means Auto.
	Choice  string
	Version skew.Version
	Engine  engine.CLI
	Arch    string
}

// Source is an image that can be had.
type Source struct {
	request Request
	image   string
	present bool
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

// Find says where the image will come from. It neither pulls nor builds.
func Find(ctx context.Context, r Request) (Source, error) {
	switch r.Choice {
	case Build:
		return r.built(ctx)
	case Official:
		return r.official(ctx)
	case Auto, "":
		source, noOfficial := r.official(ctx)
		if noOfficial == nil {
			return source, nil
		}
		source, noBuild := r.built(ctx)
		if noBuild != nil {
			return source, errors.Join(noOfficial, noBuild)
		}
		return source, nil
	}
	if r.Engine.HasImage(ctx, r.Choice) {
		return Source{r, r.Choice, true}, nil
	}
	return r.pullable(ctx, r.Choice)
}

// Get pulls or builds the image if the engine lacks it, and returns its name.
func (s Source) Get(ctx context.Context, cacheDir string, say func(string, ...any)) (string, error) {
	switch {
	case s.present:
		return s.image, nil
	case s.image == builtName(s.request.Arch):
		return s.image, build(ctx, s.request, cacheDir, say)
	}
	say("pulling %s", s.image)
	return s.image, s.request.Engine.Run(ctx, "pull", s.image)
}

func (r Request) official(ctx context.Context) (Source, error) {
	images, err := r.Engine.Images(ctx)
	if err != nil {
		return Source{}, err
	}
	if image := nearestOfficial(images, r.Version); image != "" {
		return Source{r, image, true}, nil
	}
	// kind publishes only some patches, but the first of every minor.
	tags := []string{skew.Version{Minor: r.Version.Minor}.Tag()}
	if r.Version.Exact() && r.Version.Tag() != tags[0] {
		tags = slices.Insert(tags, 0, r.Version.Tag())
	}
	var source Source
	for _, tag := range tags {
		if source, err = r.pullable(ctx, officialRepository+":"+tag); err == nil {
			break
		}
	}
	return source, err
}

// nearestOfficial picks the release's own image, or else one of its minor.
func nearestOfficial(images []string, v skew.Version) (nearest string) {
	for _, image := range images {
		tag, err := name.NewTag(image)
		if err != nil || tag.RegistryStr() != name.DefaultRegistry || tag.RepositoryStr() != officialRepository {
			continue
		}
		switch held, err := skew.Parse(tag.TagStr()); {
		case err != nil:
		case held == v:
			return image
		case held.Minor == v.Minor:
			nearest = image
		}
	}
	return nearest
}

func (r Request) pullable(ctx context.Context, image string) (Source, error) {
	full, err := FullName(image)
	if err != nil {
		return Source{}, err
	}
	ctx, cancel := await.Limit(ctx, registryTimeout)
	defer cancel()
	err = r.Engine.Run(ctx, "manifest", "inspect", full)
	// Podman finds an image of one platform, but refuses to print its manifest.
	if err != nil && !strings.Contains(err.Error(), "single images as manifest lists") {
		return Source{}, fmt.Errorf("%s does not have %s and cannot pull it: %w", r.Engine, image, err)
	}
	return Source{r, full, false}, nil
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
