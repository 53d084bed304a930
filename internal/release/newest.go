package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

var errNoPair = errors.New("it has no two minors in a row")

// Newest returns the last releases of the two newest minors, from the first place
// that has two in a row. The cache answers only if no source does. From then on
// the store compiles nothing, unless gomod was asked for by name.
func (s *Store) Newest(ctx context.Context, p Platform) (older, newer skew.Version, place string, err error) {
	if !s.gomodNamed {
		s.sources = slices.DeleteFunc(s.sources, func(from source) bool { return from == gomod{} })
	}
	failure := &UnavailableError{}
	for _, f := range s.folders {
		if older, newer, err = newestPair(f.versions(ctx)); err == nil {
			return older, newer, "the folder " + string(f), nil
		}
		failure.add("folder "+string(f), err)
	}
	for _, from := range s.sources {
		if older, newer, err = s.newestOf(ctx, from, p); err == nil {
			return older, newer, "the source " + from.name(), nil
		}
		if ctx.Err() != nil {
			return older, newer, "", context.Cause(ctx)
		}
		failure.add(from.name(), err)
	}
	if older, newer, err = newestPair(s.Cached(p)); err == nil {
		return older, newer, "the cache", nil
	}
	failure.add("cache", err)
	return older, newer, "", failure
}

func (s *Store) newestOf(ctx context.Context, from source, p Platform) (older, newer skew.Version, err error) {
	found, err := s.listing(ctx, from, anyMinor, p)
	if err != nil {
		return older, newer, err
	}
	return newestPair(found)
}

func newestPair(all []skew.Version) (older, newer skew.Version, err error) {
	for _, v := range slices.Backward(sorted(all)) {
		before := ofMinor(all, skew.Version{Minor: v.Minor - 1})
		if len(before) > 0 {
			return before[len(before)-1], v, nil
		}
	}
	return older, newer, errNoPair
}

// newestTwo lists the newest stable minor and the one before it.
func (o official) newestTwo(ctx context.Context) ([]skew.Version, error) {
	newer, err := o.stable(ctx, "stable.txt")
	if err != nil {
		return nil, err
	}
	older, err := o.stable(ctx, fmt.Sprintf("stable-1.%d.txt", newer.Minor-1))
	return []skew.Version{older, newer}, err
}
