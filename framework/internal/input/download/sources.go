package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/skewwalk/skewwalk/internal/textfile"
)

// Sources says where one run gets what its inputs name. The zero value fetches each from its own address, and keeps nothing.
type Sources struct {
	Mirrors []Mirror
	Offline bool
	// CacheDir is "" for no cache.
	CacheDir string

	// once holds the outcome of each fetch, and down the first error of each host that cannot be reached.
	once, down sync.Map
}

// Mirror is a folder or a URL that stands for all whose URL begins with Prefix.
type Mirror struct{ Prefix, Target string }

// ParseMirror reads URL=PATH_OR_URL. A relative path begins in dir.
func ParseMirror(text, dir string) (Mirror, error) {
	prefix, target, _ := strings.Cut(text, "=")
	if prefix == "" || target == "" {
		return Mirror{}, fmt.Errorf("the source %q: write URL=PATH_OR_URL, such as https://charts.example.com=./charts", Redact(text))
	}
	if target = strings.TrimPrefix(target, "file://"); IsRemote(target) {
		return Mirror{prefix, target}, nil
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	target, err := filepath.EvalSymlinks(target)
	if err != nil {
		return Mirror{}, fmt.Errorf("the source for %s: %w", Redact(prefix), err)
	}
	return Mirror{prefix, target}, nil
}

type sourcesKey struct{}

// With makes all fetching under a context go by the sources, however deep in a chart or a kustomization it is asked for.
func With(ctx context.Context, s *Sources) context.Context {
	return context.WithValue(ctx, sourcesKey{}, s)
}

// From returns what With was given.
func From(ctx context.Context) *Sources {
	if s, given := ctx.Value(sourcesKey{}).(*Sources); given {
		return s
	}
	return &Sources{}
}

var (
	remotePlace = regexp.MustCompile(`^([a-z0-9+]+://|[\w.-]+@[\w.-]+:)`)
	address     = regexp.MustCompile(`^(?:[a-z0-9+]+://)?(?:[^/]*@)?([^/:]+)(?::22/|(:\d+)(?:/|$)|[:/]|$)/?(.*?)/*$`)
)

// IsRemote reports whether a place is a URL of any scheme, or an address of SSH's.
func IsRemote(place string) bool { return remotePlace.MatchString(place) }

// bare gives a URL's HTTPS, SSH and OCI forms as one.
func bare(url string) string {
	return strings.TrimSuffix(address.ReplaceAllString(url, "$1$2/$3"), "/")
}

// Host returns a URL's, with its port.
func Host(url string) string { return address.ReplaceAllString(url, "$1$2") }

// Locate returns where a URL is read: there, at a mirror, or in a folder. The longest prefix wins.
func (s *Sources) Locate(url string) string {
	place, longest := url, 0
	withoutQuery, query, _ := strings.Cut(url, "?")
	for _, m := range s.Mirrors {
		prefix, _, _ := strings.Cut(m.Prefix, "?")
		prefix, whole := strings.TrimSuffix(bare(prefix), ".git"), bare(withoutQuery)
		if len(prefix) <= longest || len(whole) < len(prefix) || !strings.EqualFold(whole[:len(prefix)], prefix) {
			continue
		}
		switch rest := whole[len(prefix):]; {
		case rest == "", rest == ".git":
			place, longest = m.Target, len(prefix)
		case strings.ContainsAny(rest[:1], "/:@") && !strings.Contains(rest, "/..") && (rest[0] == '/' || strings.Contains(prefix, "/")):
			place, longest = strings.TrimSuffix(m.Target, "/")+rest, len(prefix)
		}
	}
	if longest > 0 && IsRemote(place) && !strings.Contains(place, "?") {
		place += forMirror(query)
	}
	return place
}

// forMirror keeps of a query what chooses a file or a revision. The rest may be a token for the original's host.
func forMirror(query string) string {
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return !slices.Contains([]string{"ref", "version", "at", "path"}, name)
	})
	return strings.TrimSuffix("?"+strings.Join(kept, "&"), "?")
}

// FolderOf returns the innermost mirror's folder in which Locate can have put a path, or else the path.
func (s *Sources) FolderOf(path string) string {
	folder := ""
	for _, m := range s.Mirrors {
		if IsIn(m.Target, path) && len(m.Target) > len(folder) {
			folder = m.Target
		}
	}
	return cmp.Or(folder, path)
}

// Asked names in an Error the URL that the input has, and not its mirror, since that is what --source takes.
func Asked(url string, err error) error {
	if failed, is := errors.AsType[Error](err); is {
		return Error{Redact(url), failed.Err}
	}
	return err
}

// Error is a source that could not be fetched.
type Error struct {
	URL string
	Err error
}

func (e Error) Error() string { return e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

// Remedy names the --source that would help: for a host that cannot be reached, the one for all of it.
func (e Error) Remedy() string {
	prefix := e.URL
	if errors.Is(e.Err, ErrUnreachable) {
		prefix = Host(e.URL)
		if scheme, _, found := strings.Cut(e.URL, "://"); found {
			prefix = scheme + "://" + prefix
		}
	}
	return fmt.Sprintf("Give a folder or a mirror with --source %s=PATH_OR_URL.", prefix)
}

var errOffline = explained{"it is not in the cache, and --offline is set", []error{ErrUnreachable}}

// Keeping says whether a fetch is cached, and when the cache is good enough.
type Keeping int

// The ways of keeping.
const (
	// NotKept is for what may hold the user's credentials.
	NotKept Keeping = iota
	// ForOffline is for what can change, such as an index.
	ForOffline
	// ForGood is for what is named by its digest.
	ForGood
)

// Fetch calls fetch once in a run for each key, and not at all for a host that has already failed to answer.
func (s *Sources) Fetch(url, key string, keeping Keeping, fetch func() ([]byte, error)) ([]byte, error) {
	if keeping == NotKept {
		return s.fetchNow(url, fetch)
	}
	path := s.cachePath("files", bare(url)+" "+key)
	once, _ := s.once.LoadOrStore(path, sync.OnceValues(func() ([]byte, error) {
		if s.CacheDir != "" && (keeping == ForGood || s.Offline) {
			if data, err := os.ReadFile(path); err == nil {
				return data, nil
			}
		}
		data, err := s.fetchNow(url, fetch)
		if err == nil && s.CacheDir != "" {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), textfile.SavePrivate(path, data))
		}
		return data, err
	}))
	return once.(func() ([]byte, error))()
}

func (s *Sources) cachePath(sort, key string) string {
	return filepath.Join(s.CacheDir, "sources", sort, fmt.Sprintf("%.12x", sha256.Sum256([]byte(key))))
}

func (s *Sources) fetchNow(url string, fetch func() ([]byte, error)) (data []byte, err error) {
	isMirror := slices.ContainsFunc(s.Mirrors, func(m Mirror) bool { return Host(m.Target) == Host(url) })
	switch earlier, isDown := s.down.Load(Host(url)); {
	case !IsRemote(url):
		data, err = fetch()
	case s.Offline && !isMirror:
		err = errOffline
	case isDown:
		err = earlier.(error)
	case strings.HasSuffix(Host(url), ".invalid"): // RFC 6761 has such names answered without a query.
		err = &net.DNSError{Err: "no such host", Name: Host(url), IsNotFound: true}
	default:
		data, err = fetch()
	}
	if err == nil {
		return data, nil
	}
	if dial, is := errors.AsType[*net.OpError](err); is && dial.Op == "dial" || errors.Is(err, errNoGitHost) {
		s.down.Store(Host(url), err)
	}
	return nil, Error{Redact(url), Explain(err)}
}
