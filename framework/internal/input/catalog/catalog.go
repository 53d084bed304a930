// Package catalog lists the specs that a binary holds, and selects from them.
package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

// Spec is one spec as it is known before it runs.
type Spec struct {
	Suite  string   `json:"suite"`
	Name   string   `json:"name"`
	Labels []string `json:"labels"`

	// Serial and Ordered are Ginkgo's decorators.
	Serial, Ordered bool `json:"-"`
}

// standardLabels are valid in a filter even if no spec of this binary has them.
var standardLabels = []string{"conformance", "survival", "disruptive", "slow", "regression", "needs-kubelet", "needs-restarts", "needs-ha"}

// List returns every spec, in the order of the suites and then of the source.
// It builds Ginkgo's tree, so a process can call it once and run no suite.
func List(suites []framework.Suite) ([]Spec, error) {
	position := map[string]int{}
	for n, suite := range suites {
		if _, taken := position[suite.Name]; taken || !suiteName.MatchString(suite.Name) {
			return nil, fmt.Errorf("the suite name %q is taken or is not made of letters, digits and dashes", suite.Name)
		}
		position[suite.Name] = n
		suite.Define()
	}
	reports := ginkgo.PreviewSpecs("").SpecReports.WithLeafNodeType(types.NodeTypeIt)
	var all []Spec
	for _, r := range reports {
		if len(r.ContainerHierarchyTexts) == 0 || r.ContainerHierarchyTexts[0] != "" {
			return nil, fmt.Errorf("the spec at %s belongs to no suite: define it inside a Suite's Specs", r.LeafNodeLocation)
		}
		if r.State == types.SpecStateSkipped {
			return nil, fmt.Errorf("a focused spec (FIt or FDescribe) would hide the one at %s: use --focus", r.LeafNodeLocation)
		}
		spec := Spec{Suite: r.Labels()[0], Name: NameOf(r), Labels: r.Labels(), Serial: r.IsSerial, Ordered: r.IsInOrderedContainer}
		if slices.ContainsFunc(all, func(s Spec) bool { return s.Suite == spec.Suite && s.Name == spec.Name }) {
			return nil, fmt.Errorf("the suite %s has two specs named %q", spec.Suite, spec.Name)
		}
		all = append(all, spec)
	}
	slices.SortStableFunc(all, func(a, b Spec) int { return cmp.Compare(position[a.Suite], position[b.Suite]) })
	return all, nil
}

var suiteName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// NameOf returns the name of the spec in one of Ginkgo's reports.
func NameOf(r types.SpecReport) string { return strings.TrimSpace(r.FullText()) }

// Filter is Ginkgo's selection: a label expression and regular expressions that
// match the suite's name followed by the spec's.
type Filter struct {
	Labels      string
	Focus, Skip []string
}

// Select returns the specs that pass the filter. A filter that names an unknown
// label or selects nothing is an error.
func Select(all []Spec, filter Filter) ([]Spec, error) {
	matches, err := types.ParseLabelFilter(filter.Labels)
	if err != nil {
		return nil, fmt.Errorf("the label filter %q is malformed; combine labels with &&, ||, ! and brackets: %s",
			filter.Labels, styleMarks.ReplaceAllString(ginkgoMessage(err), ""))
	}
	if err := checkLabels(filter.Labels, Labels(all)); err != nil {
		return nil, err
	}
	focus, err := regexp.Compile(strings.Join(filter.Focus, "|"))
	if err != nil {
		return nil, fmt.Errorf("--focus: %w", err)
	}
	skip, err := regexp.Compile(strings.Join(filter.Skip, "|"))
	if err != nil {
		return nil, fmt.Errorf("--skip: %w", err)
	}
	selected := slices.DeleteFunc(slices.Clone(all), func(s Spec) bool {
		text := s.Suite + " " + s.Name
		return !matches(s.Labels) || !focus.MatchString(text) || (skip.String() != "" && skip.MatchString(text))
	})
	if len(selected) == 0 {
		return nil, fmt.Errorf("the filters select no spec. The labels are %s; \"skewwalk list\" shows each spec with its own",
			strings.Join(Labels(all), ", "))
	}
	return selected, nil
}

var (
	styleMarks = regexp.MustCompile(`\{\{[^}]*\}\}|\x1b\[[0-9;]*m`)
	// Regular expressions and set operations hold words that are not labels.
	notLabels = regexp.MustCompile(`(?i)/[^/]*/|[^&|!,()/]+:\s*(isEmpty|(containsAny|containsAll|consistsOf|isSubsetOf)\s*(\{[^}]*\}|[^&|!,()/]*))`)
)

func ginkgoMessage(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

// checkLabels catches a misspelt label, which would otherwise quietly select
// too little or exclude nothing.
func checkLabels(expression string, known []string) error {
	for _, word := range labelsIn(expression) {
		if word != "" && !slices.ContainsFunc(known, func(label string) bool { return strings.EqualFold(label, word) }) {
			return fmt.Errorf("unknown label %q: the labels are %s", word, strings.Join(known, ", "))
		}
	}
	return nil
}

// AsksFor reports whether a filter names a label other than to exclude it.
func AsksFor(expression, label string) bool {
	return slices.ContainsFunc(labelsIn(expression), func(word string) bool { return strings.EqualFold(word, label) }) &&
		!regexp.MustCompile(`(?i)!\s*(\([^)]*)?`+regexp.QuoteMeta(label)).MatchString(expression)
}

func labelsIn(expression string) []string {
	words := strings.FieldsFunc(notLabels.ReplaceAllString(expression, "|"), func(r rune) bool { return strings.ContainsRune("&|!,()", r) })
	for n, word := range words {
		words[n] = strings.TrimSpace(word)
	}
	return words
}

// Labels returns every label that a filter may name.
func Labels(all []Spec) []string {
	labels := slices.Clone(standardLabels)
	for _, spec := range all {
		labels = append(labels, spec.Labels...)
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// Addons returns the add-ons that the specs need.
func Addons(selected []Spec) []string {
	var names []string
	for _, label := range Labels(selected) {
		if name, found := strings.CutPrefix(label, control.LabelAddonPrefix); found {
			names = append(names, name)
		}
	}
	return names
}
