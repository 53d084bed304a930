package workloads

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// excuses is what explains a change to pods between two sightings.
type excuses struct {
	evicted []types.UID
	// drained are the nodes that were drained, and replaced those that are gone.
	drained, replaced []string
	// external says that someone else did the draining, so its evictions are unknown.
	external bool
}

func (s *Session) excuses(v survey) excuses {
	e := excuses{evicted: s.status.Evicted, external: !s.status.Managed}
	if s.status.Step.Drain {
		e.drained = []string{s.status.Step.Node}
	}
	now := v.nodeSightings()
	for name, before := range s.Nodes {
		if node := now[name]; node.UID != before.UID {
			e.replaced = append(e.replaced, name)
		} else if e.external && (node != before || node.Cordoned) {
			e.drained = append(e.drained, name)
		}
	}
	return e
}

func (e excuses) forLoss(pod podSighting) bool {
	return slices.Contains(e.evicted, pod.UID) || slices.Contains(e.replaced, pod.Node) ||
		(e.external && !pod.Daemon && slices.Contains(e.drained, pod.Node))
}

// disturbance is what changed between two sightings without an excuse.
type disturbance struct {
	findings []string
	diff     string
}

func (d *disturbance) addf(format string, args ...any) {
	d.findings = append(d.findings, fmt.Sprintf(format, args...))
}

func compare(before, after *sighting, e excuses) disturbance {
	var d disturbance
	if before.UID != after.UID {
		d.addf("it was deleted and created again")
		return d
	}
	// A value that changes under one generation was changed by the server itself.
	sameGeneration := before.Generation > 0 && before.Generation == after.Generation
	if before.APIVersion == after.APIVersion {
		if d.diff = before.Fields.diff(after.Fields, sameGeneration); d.diff != "" {
			d.addf("it lost or changed fields:\n%s", d.diff)
		}
	}
	d.comparePods(before, after, e)
	return d
}

func (d *disturbance) comparePods(before, after *sighting, e excuses) {
	remaining := map[types.UID]podSighting{}
	for _, pod := range after.Pods {
		remaining[pod.UID] = pod
	}
	var lost, excused, revisions, lines []string
	for _, pod := range before.Pods {
		revisions = append(revisions, pod.Revision)
		now, kept := remaining[pod.UID]
		delete(remaining, pod.UID)
		switch {
		case kept:
			d.compareRestarts(pod, now, e)
			continue
		case e.forLoss(pod):
			excused = append(excused, pod.Name)
		default:
			lost = append(lost, pod.Name)
		}
		lines = append(lines, "- "+pod.String())
	}
	rolled := false
	for _, pod := range after.Pods {
		if _, isNew := remaining[pod.UID]; isNew {
			lines = append(lines, "+ "+pod.String())
			rolled = rolled || !slices.Contains(revisions, pod.Revision)
		}
	}
	if rolled { // A drain moves pods, but it gives them no new revision.
		lost = append(lost, excused...)
	}
	if scaledDown := int(before.Replicas - after.Replicas); len(lost) == 0 || (len(lost) <= scaledDown && !rolled) {
		return
	}
	if slices.Sort(lost); len(lost) == 1 {
		d.addf("its pod %s was replaced", lost[0])
	} else {
		d.addf("its pods %s and %s were replaced", strings.Join(lost[:len(lost)-1], ", "), lost[len(lost)-1])
	}
	d.diff = strings.TrimSpace(d.diff + "\n" + strings.Join(lines, "\n"))
}

func (d *disturbance) compareRestarts(before, after podSighting, e excuses) {
	for _, container := range slices.Sorted(maps.Keys(after.Restarts)) {
		if was, is := before.Restarts[container], after.Restarts[container]; is > was && !slices.Contains(e.drained, after.Node) {
			d.addf("the container %s of its pod %s restarted (its count went from %d to %d)", container, after.Name, was, is)
		}
	}
}

func (p podSighting) String() string {
	return strings.TrimSuffix(fmt.Sprintf("pod %s on %s, UID %s, revision %s", p.Name, p.Node, p.UID, p.Revision), ", revision ")
}
