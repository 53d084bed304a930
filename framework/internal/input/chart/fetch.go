package chart

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/internal/await"
)

// MaxDownload bounds a chart's archive and a repository's index.
const MaxDownload = 100 << 20

// Loader loads charts, and fetches each repository's index once. Credentials come from "helm repo add"
// and "helm registry login". The zero value is ready for use, also side by side.
type Loader struct {
	// indexes holds a function that parses each index once.
	indexes sync.Map
}

// source is what a --source for the chart would begin with.
func (ref Reference) source() string { return cmp.Or(ref.Repository, ref.anyVersion().Chart) }

func (l *Loader) fetch(ctx context.Context, ref Reference) (*Chart, error) {
	if located, _, err := locate(ctx, ref); err == nil && located.Repository != "" && !download.IsRemote(located.Repository) {
		return l.fromFolder(ctx, ref, located)
	}
	data, err := l.archive(ctx, ref)
	if asked := ref.source(); err != nil && download.From(ctx).Locate(asked) != asked {
		return nil, download.Asked(asked, err)
	} else if err != nil {
		return nil, err
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("what was fetched is not a chart: %w", err)
	}
	c := &Chart{loaded: loaded, from: ref}
	for _, dependency := range loaded.Metadata.Dependencies {
		if !c.has(dependency) {
			return nil, fmt.Errorf("its archive lacks the dependency %s", dependency.Name)
		}
	}
	return c, nil
}

func (l *Loader) fromFolder(ctx context.Context, ref, located Reference) (*Chart, error) {
	file, err := pathInFolder(located)
	if err != nil {
		return nil, download.Asked(ref.source(), err)
	}
	if located.Repository != ref.Repository { // It is a mirror, and not a folder that the plan names.
		ctx = download.Confine(ctx, download.From(ctx).FolderOf(located.Repository))
	}
	c, err := l.load(ctx, Reference{Chart: file}, nil)
	if err == nil {
		c.from, c.folder = ref, "" // It is placed where it is asked for.
	}
	return c, err
}

func (l *Loader) archive(ctx context.Context, ref Reference) ([]byte, error) {
	ref, known, err := locate(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case registry.IsOCI(ref.Chart):
		return pull(ctx, ref)
	case ref.Repository == "":
		return get(ctx, entryFor(known, ref.Chart), ref.Chart, "")
	case !download.IsRemote(ref.Repository):
		file, err := pathInFolder(ref)
		if err != nil {
			return nil, err
		}
		return download.From(ctx).ReadFile(file)
	}
	return l.fromRepository(ctx, known, ref)
}

// locate gives a reference one of three forms: an OCI chart, an archive's URL, or a name in a repository or a folder.
func locate(ctx context.Context, ref Reference) (Reference, *repo.File, error) {
	known, err := repo.LoadFile(cli.New().RepositoryConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return ref, nil, errors.New("the list that 'helm repo add' keeps cannot be read") // The cause may quote a password.
	}
	name, chart, _ := strings.Cut(ref.Chart, "/")
	switch {
	case ref.Repository != "", strings.Contains(ref.Chart, "://"):
	case known.Has(name):
		ref.Repository, ref.Chart = known.Get(name).URL, chart
	default:
		return ref, nil, errors.New("it is not found: no such folder or archive exists, and 'helm repo list' has no repository for it")
	}
	if ref.Dir == "" && ref.Repository != "" && !download.IsRemote(ref.Repository) { // Only the plan may name a folder of this machine.
		return ref, nil, download.Error{URL: download.Redact(ref.Repository), Err: errors.New("a chart's repository must be a URL")}
	}
	if registry.IsOCI(ref.Repository) {
		ref.Chart, ref.Repository = strings.TrimSuffix(ref.Repository, "/")+"/"+ref.Chart, ""
	}
	sources := download.From(ctx)
	if ref.Repository != "" {
		if ref.Repository = sources.Locate(ref.Repository); registry.IsOCI(ref.Repository) {
			ref.Chart, ref.Repository = ref.Repository+"/"+ref.Chart, ""
		}
		return ref, known, nil
	}
	if !registry.IsOCI(ref.Chart) {
		ref.Chart = sources.Locate(ref.Chart)
		return ref, known, nil
	}
	whole, digest, _ := strings.Cut(ref.Chart, "@sha256:")
	name, tag, _ := strings.Cut(path.Base(whole), ":")
	whole = strings.TrimSuffix(whole, ":"+tag)
	switch place := sources.Locate(whole); {
	case registry.IsOCI(place):
		ref.Chart = place + strings.TrimPrefix(ref.Chart, whole)
	case digest != "" && tag+ref.Version == "":
		err := errors.New("it is named only by a digest, which its mirror cannot know")
		return ref, nil, download.Error{URL: download.Redact(whole), Err: err}
	default:
		ref.Repository, ref.Chart, ref.Version = strings.TrimSuffix(place, "/"+name), name, cmp.Or(strings.TrimSuffix(tag, "latest"), ref.Version)
	}
	return ref, known, nil
}

// entryFor gives an address the credentials of the known repository that it lies in.
func entryFor(known *repo.File, address string) repo.Entry {
	var entry repo.Entry
	for _, candidate := range known.Repositories {
		if strings.HasPrefix(address+"/", strings.TrimSuffix(candidate.URL, "/")+"/") && len(candidate.URL) > len(entry.URL) {
			entry = *candidate
		}
	}
	entry.URL = address
	return entry
}

func (l *Loader) fromRepository(ctx context.Context, known *repo.File, ref Reference) ([]byte, error) {
	entry := entryFor(known, ref.Repository)
	index, err := l.index(ctx, entry)
	if err != nil {
		return nil, err
	}
	found, err := index.Get(ref.Chart, ref.Version)
	if err != nil || len(found.URLs) == 0 {
		err = fmt.Errorf("%s has no chart %s", download.Redact(entry.URL), strings.TrimSpace(ref.Chart+" "+ref.Version))
		return nil, download.Error{URL: download.Redact(entry.URL), Err: err}
	}
	if registry.IsOCI(found.URLs[0]) {
		return l.archive(ctx, Reference{Chart: found.URLs[0]})
	}
	address, err := repo.ResolveReferenceURL(entry.URL, found.URLs[0])
	if err != nil {
		return nil, err
	}
	if download.Host(address) != download.Host(entry.URL) && strings.HasPrefix(found.URLs[0], "//") {
		address, _, _ = strings.Cut(address, "?") // Helm has added the repository's query, which may be a token.
	}
	if !download.IsRemote(address) {
		return nil, fmt.Errorf("the index of %s gives no URL for %s", entry.URL, ref.Chart)
	}
	place := download.From(ctx).Locate(address)
	if place == address {
		return get(ctx, entry, address, found.Digest)
	}
	data, err := get(ctx, entryFor(known, place), place, found.Digest)
	return data, download.Asked(address, err)
}

func (l *Loader) index(ctx context.Context, entry repo.Entry) (*repo.IndexFile, error) {
	once, _ := l.indexes.LoadOrStore(entry.URL, sync.OnceValues(func() (*repo.IndexFile, error) { return fetchIndex(ctx, entry) }))
	return once.(func() (*repo.IndexFile, error))()
}

func fetchIndex(ctx context.Context, entry repo.Entry) (*repo.IndexFile, error) {
	address, err := repo.ResolveReferenceURL(entry.URL, "index.yaml")
	if err != nil {
		return nil, err
	}
	data, err := get(ctx, entry, address, "")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "skewwalk-index") // Helm reads an index only from a file.
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "index.yaml")
	if err := os.WriteFile(file, data, 0o600); err != nil {
		return nil, err
	}
	index, err := repo.LoadIndexFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s is not a chart repository's index: %w", address, errors.Unwrap(err))
	}
	return index, nil
}

func get(ctx context.Context, entry repo.Entry, address, digest string) ([]byte, error) {
	if !download.IsRemote(address) {
		return download.From(ctx).ReadFile(address)
	}
	keeping := download.ForOffline
	if digest != "" {
		keeping = download.ForGood
	}
	return download.From(ctx).Fetch(address, address+digest, keeping, func() ([]byte, error) {
		data, err := getNow(ctx, entry, address)
		if err == nil && digest != "" && strings.TrimPrefix(digest, "sha256:") != fmt.Sprintf("%x", sha256.Sum256(data)) {
			return nil, fmt.Errorf("%s does not have the digest that the repository's index gives", address)
		}
		return data, err
	})
}

// getNow leaves to Helm's getters what the user's downloader plugins serve.
func getNow(ctx context.Context, entry repo.Entry, address string) ([]byte, error) {
	if download.IsURL(address) {
		return getHTTP(ctx, entry, address)
	}
	scheme, _, _ := strings.Cut(address, "://")
	client, err := getter.All(cli.New()).ByScheme(scheme)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	body, err := await.Interruptibly(ctx, func() (*bytes.Buffer, error) {
		return client.Get(address,
			getter.WithURL(entry.URL), getter.WithBasicAuth(entry.Username, entry.Password),
			getter.WithPassCredentialsAll(entry.PassCredentialsAll), getter.WithInsecureSkipVerifyTLS(entry.InsecureSkipTLSVerify),
			getter.WithTLSClientConfig(entry.CertFile, entry.KeyFile, entry.CAFile),
			getter.WithTimeout(download.Timeout), getter.WithMaxResponseBodySize(MaxDownload))
	})
	if err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}
