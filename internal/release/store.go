package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// Progress is told of slow work in short phrases.
type Progress func(string)

// source is somewhere that releases come from.
type source interface {
	name() string
	// usable says what the source lacks on this machine, if anything.
	usable() error
	// list returns the releases of one minor that the source offers, and maybe
	// others. For anyMinor, they include the last of each of its two newest minors.
	list(ctx context.Context, minor skew.Version, p Platform) ([]skew.Version, error)
	// fetch puts the requested programs, checked, into dir.
	fetch(ctx context.Context, r Request, dir string, say Progress) error
}

// anyMinor stands in for a minor where the newest releases are wanted.
var anyMinor skew.Version

// listingLife is how long a source's list of releases is trusted.
const listingLife = 6 * time.Hour

// Store finds releases in the user's folders, the cache, and then its sources.
type Store struct {
	cache   cache
	folders []folder
	sources []source
	say     Progress
	// gomodNamed says that the user has asked for compiling, and not just for "auto".
	gomodNamed bool
}

// GoOffline leaves the store only its cache and its folders.
func (s *Store) GoOffline() { s.sources = nil }

// NewStore reads the value of --binaries: a comma-separated list of "auto",
// "official", "conda", "gomod" and folders.
func NewStore(cacheDir, binaries string, say Progress) (*Store, error) {
	s := &Store{cache: cache{cacheDir}, say: say}
	if say == nil {
		s.say = func(string) {}
	}
	known := []source{newOfficial(), &conda{}, gomod{}}
	for _, name := range strings.Split(binaries, ",") {
		if name == "auto" || name == "" {
			s.sources = append(s.sources, known...)
			continue
		}
		if n := slices.IndexFunc(known, func(k source) bool { return k.name() == name }); n >= 0 {
			s.sources, s.gomodNamed = append(s.sources, known[n]), s.gomodNamed || known[n] == gomod{}
			continue
		}
		dir, err := filepath.Abs(name)
		if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
			return nil, fmt.Errorf("unknown source of binaries %q: use auto, official, conda, gomod, or the path of a folder", name)
		}
		s.folders = append(s.folders, folder(dir))
	}
	return s, nil
}

// UnavailableError says why each source could not provide a release.
type UnavailableError struct {
	// Version is zero if the newest releases were wanted.
	Version skew.Version
	Tried   []string
}

func (e *UnavailableError) Error() string {
	if e.Version.IsZero() {
		return fmt.Sprintf("no source offers Kubernetes without compiling it. Tried:\n%s\n"+
			"To get it: reach dl.k8s.io, or a mirror in SKEWWALK_RELEASE_URL; or install micromamba; "+
			"or accept minutes of compiling with --binaries gomod or SKEWWALK_BINARIES=gomod.",
			textutil.Indent(strings.Join(e.Tried, "\n"), "  "))
	}
	return fmt.Sprintf("Kubernetes %s is not available. Tried:\n%s\n"+
		"To get it: check that the release exists; choose another source with --binaries (official needs dl.k8s.io, "+
		"conda needs micromamba, mamba or conda, gomod needs Go); or put its binaries in DIR/%s/ and pass --binaries DIR.",
		e.Version, textutil.Indent(strings.Join(e.Tried, "\n"), "  "), e.Version)
}

func (e *UnavailableError) add(source string, err error) {
	e.Tried = append(e.Tried, fmt.Sprintf("%s: %v", source, err))
}

// Get returns a folder that holds the requested programs.
func (s *Store) Get(ctx context.Context, r Request) (string, error) {
	failure := &UnavailableError{Version: r.Version}
	for _, f := range s.folders {
		dir, err := f.find(ctx, r)
		if err == nil {
			return dir, nil
		}
		failure.add("folder "+string(f), err)
		if errors.Is(err, errPartial) {
			return "", failure
		}
	}
	dir := s.cache.dir(r.Version, r.Platform)
	if len(s.cache.missing(r)) == 0 {
		return dir, nil
	}
	unlock, err := s.cache.lock(ctx, r, func() { s.say("waiting for another run that is fetching " + r.Version.String()) })
	if err != nil {
		return "", err
	}
	defer unlock()
	if r.Programs = s.cache.missing(r); len(r.Programs) == 0 {
		return dir, nil
	}
	failure.add("cache", fmt.Errorf("no intact %s in %s", strings.Join(r.Programs, ", "), dir))
	for _, from := range s.sources {
		err := from.usable()
		if err == nil {
			err = s.cache.fill(ctx, from, r, s.say)
		}
		if err == nil {
			return dir, nil
		}
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		failure.add(from.name(), err)
	}
	return "", failure
}

// Resolve turns a whole minor into the newest release that is available.
func (s *Store) Resolve(ctx context.Context, v skew.Version, p Platform) (skew.Version, error) {
	if v.Exact() {
		return v, nil
	}
	offered, err := s.List(ctx, v, p)
	if err != nil {
		return skew.Version{}, err
	}
	return offered[len(offered)-1], nil
}

// List returns one minor's releases, oldest first, from the first place that
// has any. The cache comes last here, so that it answers only when offline.
func (s *Store) List(ctx context.Context, minor skew.Version, p Platform) ([]skew.Version, error) {
	failure := &UnavailableError{Version: minor}
	none := errors.New("it has no such release")
	for _, f := range s.folders {
		if found := ofMinor(f.versions(ctx), minor); len(found) > 0 {
			return found, nil
		}
		failure.add("folder "+string(f), none)
	}
	for _, from := range s.sources {
		found, err := s.listing(ctx, from, minor, p)
		if len(found) > 0 {
			return found, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err == nil {
			err = none
		}
		failure.add(from.name(), err)
	}
	if found := ofMinor(s.cache.versions(p, string(skew.APIServer)), minor); len(found) > 0 {
		return found, nil
	}
	failure.add("cache", none)
	return nil, failure
}

func (s *Store) listing(ctx context.Context, from source, minor skew.Version, p Platform) ([]skew.Version, error) {
	if err := from.usable(); err != nil {
		return nil, err
	}
	key, wanted := minor.Series().String(), "the releases of "+minor.Series().String()
	if minor == anyMinor {
		key, wanted = "newest", "its newest releases"
	}
	path := filepath.Join(s.cache.root, "listings", fmt.Sprintf("%s-%s-%s.json", from.name(), key, p))
	var found []skew.Version
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) < listingLife {
		if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &found) == nil {
			return found, nil
		}
	}
	s.say(fmt.Sprintf("asking %s for %s", from.name(), wanted))
	found, err := from.list(ctx, minor, p)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(v skew.Version) bool { return v.Pre != "" })
	if minor != anyMinor {
		found = ofMinor(found, minor)
	}
	// The file only saves time: an unwritten or half-written one is asked again.
	if data, err := json.Marshal(found); err == nil && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		_ = os.WriteFile(path, data, 0o644)
	}
	return found, nil
}

func ofMinor(all []skew.Version, minor skew.Version) []skew.Version {
	return slices.DeleteFunc(sorted(all), func(v skew.Version) bool { return v.Minor != minor.Minor })
}

// sorted returns the exact versions, oldest first and each once.
func sorted(all []skew.Version) []skew.Version {
	found := slices.DeleteFunc(slices.Clone(all), func(v skew.Version) bool { return !v.Exact() })
	slices.SortFunc(found, skew.Version.Compare)
	return slices.Compact(found)
}

// Cached lists the releases in the cache, oldest first.
func (s *Store) Cached(p Platform) []skew.Version {
	return sorted(s.cache.versions(p, string(skew.APIServer)))
}

// Diagnosis says whether one source can be used.
type Diagnosis struct {
	Source  string
	Problem error
}

// Diagnose asks each source for the releases of a minor, past any saved listing.
func (s *Store) Diagnose(ctx context.Context, minor skew.Version, p Platform) []Diagnosis {
	var found []Diagnosis
	for _, from := range s.sources {
		err := from.usable()
		if err == nil {
			_, err = from.list(ctx, minor, p)
		}
		found = append(found, Diagnosis{from.name(), err})
	}
	return found
}
