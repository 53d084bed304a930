// Package skew holds Kubernetes versions, the version-skew policy, and the
// planner that turns a route into legal steps. It does no I/O.
package skew

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"golang.org/x/mod/semver"
)

// The minors that skewwalk knows how to run.
const (
	OldestMinor = 17
	NewestMinor = 37
)

// AnyPatch is the Patch of a version written as "1.34".
const AnyPatch = -1

// Version is a release of Kubernetes 1.x, or a whole minor.
type Version struct {
	Minor int
	Patch int
	// Pre is a pre-release name without its dash, such as "rc.1".
	Pre string
}

var (
	written  = regexp.MustCompile(`^v?1\.([1-9]\d{0,2})(?:\.(0|[1-9]\d{0,2})(?:-((?:alpha|beta|rc)\.(?:0|[1-9]\d{0,2})))?)?$`)
	reported = regexp.MustCompile(`^v?1\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?`)
)

// Parse reads "v1.34.3", "1.34.3", "1.34" or "1.35.0-rc.1".
func Parse(text string) (Version, error) {
	m := written.FindStringSubmatch(text)
	if m == nil {
		return Version{}, fmt.Errorf("%q is not a Kubernetes version: write it as 1.34, 1.34.3 or v1.34.3", text)
	}
	v := Version{Patch: AnyPatch, Pre: m[3]}
	v.Minor, _ = strconv.Atoi(m[1]) // The pattern admits only short numbers.
	if m[2] != "" {
		v.Patch, _ = strconv.Atoi(m[2])
	}
	return v, nil
}

// MustParse is Parse for literals. It panics on a malformed version.
func MustParse(text string) Version {
	v, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return v
}

// ParseReported reads what a component says of itself, dropping a vendor's or
// a build's suffix: "v1.33.4-eks-1a2b" is 1.33.4.
func ParseReported(text string) (Version, error) {
	core := reported.FindString(text)
	if core == "" {
		return Version{}, fmt.Errorf("%q does not begin with a Kubernetes version", text)
	}
	return Parse(core)
}

// IsZero reports whether v is unset.
func (v Version) IsZero() bool { return v == Version{} }

// Exact reports whether v names one release rather than a minor.
func (v Version) Exact() bool { return v.Patch != AnyPatch }

// Series returns v's minor as a version: 1.34 for 1.34.3.
func (v Version) Series() Version { return Version{Minor: v.Minor, Patch: AnyPatch} }

// String returns v without a leading "v".
func (v Version) String() string {
	switch {
	case !v.Exact():
		return fmt.Sprintf("1.%d", v.Minor)
	case v.Pre != "":
		return fmt.Sprintf("1.%d.%d-%s", v.Minor, v.Patch, v.Pre)
	}
	return fmt.Sprintf("1.%d.%d", v.Minor, v.Patch)
}

// Tag returns v as Kubernetes spells it, such as "v1.34.3".
func (v Version) Tag() string { return "v" + v.String() }

// Compare orders versions. A whole minor is equal to each of its releases.
func (v Version) Compare(other Version) int {
	if v.Minor != other.Minor || !v.Exact() || !other.Exact() {
		return cmp.Compare(v.Minor, other.Minor)
	}
	return semver.Compare(v.Tag(), other.Tag())
}

// AtLeast reports whether v is other or newer.
func (v Version) AtLeast(other Version) bool { return v.Compare(other) >= 0 }

// MarshalText writes the zero version as empty text.
func (v Version) MarshalText() ([]byte, error) {
	if v.IsZero() {
		return []byte{}, nil
	}
	return []byte(v.String()), nil
}

// UnmarshalText is the inverse of MarshalText.
func (v *Version) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*v = Version{}
		return nil
	}
	*v, err = Parse(string(text))
	return err
}
