package nodeimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/await"
)

const (
	officialRepository = "kindest/node"
	registryTimeout    = 8 * time.Second
)

// errNoTags means that a registry did not answer this process. The engine may still
// reach it, through a proxy or with certificates that only it has.
var errNoTags = errors.New("the tags of " + officialRepository + " cannot be listed")

func officialImage(v skew.Version) string {
	return engine.DockerHub + "/" + officialRepository + ":" + v.Tag()
}

// findOfficial returns an image that the engine holds, or else one that is published.
func (r Request) findOfficial(ctx context.Context) (image string, err error) {
	images, err := r.Engine.Images(ctx)
	if err != nil {
		return "", err
	}
	held := map[skew.Version]string{}
	var tags []string
	for _, image := range images {
		tag, err := name.NewTag(image)
		if err != nil || tag.RegistryStr() != name.DefaultRegistry || tag.RepositoryStr() != officialRepository {
			continue
		}
		v, _ := skew.Parse(tag.TagStr()) // nearest passes over the tags that are no versions.
		held[v], tags = image, append(tags, tag.TagStr())
	}
	v, found := nearest(tags, r.Version)
	if found && v.Minor == r.Version.Minor {
		return held[v], nil
	}
	tags, err = r.publishedTags(ctx)
	if v, found = nearest(tags, r.Version); found {
		return officialImage(v), nil
	}
	return "", cmp.Or(err, fmt.Errorf("%s has no image of %s", officialRepository, r.Version.Series()))
}

// nearest picks the release's own tag, or else the newest of its minor: kind
// publishes only some patches, and not always the first. A minor that is newer
// than skewwalk and than every image gets the newest image.
func nearest(tags []string, want skew.Version) (_ skew.Version, found bool) {
	var all []skew.Version
	for _, tag := range tags {
		v, err := skew.Parse(tag)
		if err == nil && v.Exact() && v.Tag() == tag {
			all = append(all, v)
		}
	}
	if slices.Contains(all, want) {
		return want, true
	}
	slices.SortFunc(all, skew.Version.Compare)
	for n, v := range slices.Backward(all) {
		if v.Minor == want.Minor || n == len(all)-1 && skew.NewestMinor <= v.Minor && v.Minor < want.Minor {
			return v, true
		}
	}
	return skew.Version{}, false
}

// publishedTags asks the engine's mirrors and Docker Hub, all at once. A mirror
// may list only what it has cached, so the answers are joined. They come with an
// error if any is missing.
func (r Request) publishedTags(ctx context.Context) ([]string, error) {
	host, err := r.Engine.Host(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := await.Limit(ctx, registryTimeout)
	defer cancel()
	type answer struct {
		tags []string
		err  error
	}
	answers := make(chan answer, len(host.Hub))
	for _, registry := range host.Hub {
		go func() {
			tags, err := listTags(ctx, registry)
			answers <- answer{tags, err}
		}()
	}
	var tags, problems []string
	for range host.Hub {
		got := <-answers
		if tags = append(tags, got.tags...); got.err != nil {
			problems = append(problems, got.err.Error())
		}
	}
	if len(problems) > 0 {
		return tags, fmt.Errorf("%w (%s)", errNoTags, strings.Join(problems, "; "))
	}
	return tags, nil
}

func listTags(ctx context.Context, registry engine.Registry) ([]string, error) {
	var options []name.Option
	if registry.Insecure {
		options = append(options, name.Insecure)
	}
	repository, err := name.NewRepository(registry.Location+"/"+officialRepository, options...)
	if err != nil {
		return nil, err
	}
	return remote.List(repository, remote.WithContext(ctx))
}

func (r Request) getOfficial(ctx context.Context, say Progress) (string, error) {
	image, err := r.findOfficial(ctx)
	if err == nil {
		return image, r.pull(ctx, image, say)
	}
	if !errors.Is(err, errNoTags) {
		return "", err
	}
	// Without the list, try the patches that are published most often.
	guesses := []skew.Version{{Minor: r.Version.Minor, Patch: 1}, {Minor: r.Version.Minor}}
	if r.Version.Exact() && !slices.Contains(guesses, r.Version) {
		guesses = slices.Insert(guesses, 0, r.Version)
	}
	say("%v; asking %s for an image of %s", errNoTags, r.Engine, r.Version.Series())
	answered, cancel := await.Limit(ctx, guessTimeout)
	defer cancel()
	for _, v := range guesses {
		if err = r.pullIfAnswered(ctx, answered, officialImage(v), say); err == nil {
			return officialImage(v), nil
		}
		if answered.Err() != nil {
			break
		}
	}
	return "", err
}
