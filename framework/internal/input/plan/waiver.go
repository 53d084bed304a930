package plan

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// Waiver accepts a known failure.
type Waiver struct {
	// Result is a result's name, in which * stands for any text.
	Result string `yaml:"result"`
	// Versions is a range such as ">=1.34.0 <1.34.2", or "1.34".
	Versions string `yaml:"versions"`
	Reason   string `yaml:"reason"`
}

func (w Waiver) validate() error {
	if w.Result == "" || w.Versions == "" || strings.TrimSpace(w.Reason) == "" {
		return errors.New("a waiver needs result, versions and reason")
	}
	if _, err := semver.NewConstraint(w.Versions); err != nil {
		return fmt.Errorf(`versions %q is not a range such as ">=1.34.0 <1.34.2" or "1.34": %w`, w.Versions, err)
	}
	return nil
}

// Covers reports whether the waiver applies to a result at a stage of a version.
func (w Waiver) Covers(result string, version skew.Version) bool {
	versions, err := semver.NewConstraint(w.Versions)
	name := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(w.Result), `\*`, ".*") + "$")
	return err == nil && name.MatchString(result) &&
		versions.Check(semver.New(1, uint64(version.Minor), uint64(max(version.Patch, 0)), "", ""))
}
