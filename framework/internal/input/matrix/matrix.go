// Package matrix spreads a range of releases over the jobs of a GitHub Actions matrix.
package matrix

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
)

// MaxJobs is the most jobs that GitHub takes in one matrix.
const MaxJobs = 256

// Request asks for every combination of its lists. An empty list of providers
// or topologies means all of them, and no label filter means every spec.
type Request struct {
	From, To     skew.Version
	Providers    []string
	Topologies   []string
	LabelFilters []string
}

// Matrix is the value of a job's strategy.matrix.
type Matrix struct {
	Include []Entry `json:"include"`
}

// Entry is one job. Each field is a variable of "make e2e"; empty is its default.
type Entry struct {
	Name          string `json:"name"`
	From          string `json:"from"`
	To            string `json:"to"`
	Provider      string `json:"provider"`
	LabelFilter   string `json:"labelFilter"`
	Pin           string `json:"pin"`
	ControlPlanes string `json:"controlPlanes"`
	Workers       string `json:"workers"`
	Nodes         string `json:"nodes"`
	Strategy      string `json:"strategy"`
	Rollback      string `json:"rollback"`
	Out           string `json:"out"`
}

// Build returns a legal plan for each combination that its provider can run.
func Build(request Request) (Matrix, error) {
	if err := checkRange(request.From, request.To); err != nil {
		return Matrix{}, err
	}
	providers, err := choose("provider", request.Providers, []string{clusters.Local().Name, clusters.Kind().Name})
	if err != nil {
		return Matrix{}, err
	}
	names, err := choose("topology", request.Topologies, Topologies())
	if err != nil {
		return Matrix{}, err
	}
	filters := distinct(request.LabelFilters)
	if len(filters) == 0 {
		filters = []string{""}
	}
	var m Matrix
	for _, providerName := range providers {
		provider, _ := clusters.ProviderNamed(providerName)
		for _, t := range topologies() {
			if !slices.Contains(names, t.name) || t.needsKubelets && !provider.RealNodes {
				continue
			}
			for _, route := range t.routes(request.From, request.To, provider) {
				if start, _ := route.Start(); start.Oldest().Minor < provider.OldestMinor {
					continue
				}
				_, err := skew.Plan(route)
				if err != nil && route.Strategy == skew.Emulated && len(request.Topologies) == 0 {
					continue // Not every hop can be emulated, which is an error only for who asks for that by name.
				}
				if err != nil {
					return Matrix{}, fmt.Errorf("topology %s from %s to %s: %w", t.name, route.From, route.To[0], err)
				}
				for n, filter := range filters {
					name := fmt.Sprintf("%s-%s-%s-to-%s%s", provider.Name, t.name, route.From, route.To[0], filterSuffix(filters, n))
					m.Include = append(m.Include, entry(name, provider.Name, filter, route))
				}
			}
		}
	}
	switch jobs := len(m.Include); {
	case jobs == 0:
		return Matrix{}, errors.New("the matrix is empty: lagging-nodes and kubeadm need the provider kind, and multi-hop a range of three minors or more")
	case jobs > MaxJobs:
		return Matrix{}, fmt.Errorf("the matrix has %d jobs and GitHub takes %d: narrow the range, or name fewer providers, topologies or label filters", jobs, MaxJobs)
	}
	return m, nil
}

func checkRange(from, to skew.Version) error {
	switch {
	case from.IsZero() || to.IsZero():
		return errors.New("a matrix needs a range: give --from and --to, such as --from 1.31 --to 1.34")
	case from.Compare(to) > 0:
		return fmt.Errorf("--from %s is newer than --to %s: give the older first; the topology rollback walks back", from, to)
	case from.Minor < skew.OldestMinor:
		return fmt.Errorf("the range %s to %s leaves the releases that skewwalk runs, 1.%d to 1.%d", from, to, skew.OldestMinor, skew.NewestMinor)
	}
	return nil
}

func choose(what string, asked, known []string) ([]string, error) {
	if len(asked) == 0 {
		return known, nil
	}
	for _, name := range asked {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("unknown %s %q: use %s", what, name, strings.Join(known, ", "))
		}
	}
	return distinct(asked), nil
}

func distinct(list []string) []string {
	var kept []string
	for _, item := range list {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// filterSuffix carries the filter's number, since "gc" and "!gc" have one slug.
func filterSuffix(filters []string, n int) string {
	slug := unsafeInName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(filters[n], "!", " not ")), "-")
	suffix := "-" + strings.Trim(slug[:min(len(slug), 40)], "-")
	if len(filters) > 1 {
		suffix = fmt.Sprintf("-%d%s", n+1, suffix)
	}
	return strings.TrimSuffix(suffix, "-")
}

func entry(name, provider, filter string, route skew.Route) Entry {
	var pins []string
	for _, pin := range route.Pins {
		pins = append(pins, pin.String())
	}
	e := Entry{
		Name: name, Out: "_artifacts/" + name, Provider: provider, LabelFilter: filter,
		From: route.From.String(), To: route.To[0].String(), Pin: strings.Join(pins, " "),
		ControlPlanes: strconv.Itoa(route.Topology.ControlPlanes), Workers: strconv.Itoa(route.Topology.Workers),
		Nodes: string(route.Nodes), Strategy: string(route.Strategy),
	}
	if route.Rollback {
		e.Rollback = "true"
	}
	return e
}
