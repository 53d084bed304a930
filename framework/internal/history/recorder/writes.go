package recorder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/history/fields"
)

// writesOf turns an object's new versions into the differences between them. The
// audit log adds the versions that no watch delivered, as after an API server's restart.
func (r *Recorder) writesOf(o *object, versions []version) []ordered {
	seen := map[uint64]bool{}
	for _, v := range versions {
		seen[v.revision] = true
		if v.by.User != "" && o.writers[v.revision].User == "" {
			o.writers[v.revision] = v.by
		}
	}
	for _, v := range o.logged {
		if !seen[v.revision] && (o.last != nil || len(versions) > 0 && v.revision > versions[0].revision) {
			versions = append(versions, v)
		}
	}
	slices.SortStableFunc(versions, func(a, b version) int { return cmp.Compare(a.revision, b.revision) })
	var events []ordered
	for _, v := range versions {
		for _, event := range r.advance(o, v) {
			events = append(events, ordered{v.revision, event})
		}
	}
	o.logged = nil
	if o.last != nil && o.last.deleted { // Whoever else deleted it came too late.
		o.deleters = nil
	}
	clear(o.writers)
	return events
}

// advance makes v the object's last version, unless it has a newer one.
func (r *Recorder) advance(o *object, v version) []history.Event {
	last := o.last
	switch {
	case last == nil && (v.onlyReplicas || v.uid == ""):
		return nil
	case last == nil:
		o.last = &v
		if o.Installed {
			return nil
		}
		return gap(o, "this is its first observation, so there is nothing to compare with")
	case v.revision < last.revision && v.revision > 0, v.revision == last.revision && !v.read && !v.deleted:
		return nil
	case v.uid == last.uid && last.deleted:
		last.revision = v.revision
		return nil
	case v.onlyReplicas:
		v = last.scaledTo(v)
	}
	o.last = &v
	var events []history.Event
	if (v.deleted || v.uid != last.uid) && !last.deleted {
		events = append(events, history.Event{Write: &history.Write{Object: o.Object, UID: last.uid, Deleted: true, By: takeFirst(&o.deleters), Needs: last.needs}})
	}
	if v.uid != last.uid {
		by := takeFirst(&o.creators)
		by.Manager = cmp.Or(by.Manager, newManagers(version{}, v))
		return append(events, history.Event{Write: &history.Write{Object: o.Object, UID: v.uid, Created: true, By: by}})
	}
	if v.deleted {
		return events
	}
	return r.compare(o, *last, v)
}

func (r *Recorder) compare(o *object, last, v version) (events []history.Event) {
	w := history.Write{Object: o.Object, UID: v.uid, Edited: v.generation != last.generation || v.generation == 0}
	if v.apiVersion == last.apiVersion {
		var uncompared bool
		if w.Changes, uncompared = fields.Compare(last.Values, v.Values, r.Key); uncompared {
			events = gap(o, "it holds a Secret's value, of which the last phase kept nothing to compare with")
		}
	} else if v.Selection == last.Selection || last.revision == 0 {
		events = gap(o, fmt.Sprintf("it was last read as %s and now as %s, so its fields cannot be compared", last.apiVersion, v.apiVersion))
	}
	w.Template = v.generation != last.generation && v.template != last.template
	if v.replicas != nil && last.replicas != nil && *v.replicas != *last.replicas {
		w.Replicas = v.replicas
	}
	if len(w.Changes) == 0 && !w.Template && w.Replicas == nil {
		return events
	}
	if v.revision == last.revision && v.revision > 0 {
		w.By.Server = true
	} else {
		w.By = o.writers[v.revision]
		if !w.By.IsKubernetes() || w.By.User == "" {
			w.By.Manager = cmp.Or(newManagers(last, v), w.By.Manager)
		}
	}
	return append(events, history.Event{Write: &w})
}

// scaledTo returns the version that a write to the scale subresource made of this one.
func (v version) scaledTo(scale version) version {
	const path = "spec.replicas"
	v.revision, v.replicas, v.read = scale.revision, scale.replicas, false
	if _, selected := v.Fields[path]; selected {
		v.Fields = maps.Clone(v.Fields)
		v.Fields[path] = strconv.FormatInt(*scale.replicas, 10)
	}
	return v
}

// newManagers names the field managers that have written since the earlier version.
func newManagers(before, after version) string {
	var names []string
	for manager, at := range after.managers {
		if before.managers[manager] != at {
			names = append(names, manager)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " or ")
}

func gap(o *object, reason string) []history.Event {
	return []history.Event{{Gap: &history.Gap{Object: new(o.Object), Reason: reason}}}
}

func takeFirst(writers *[]history.Writer) (first history.Writer) {
	if len(*writers) > 0 {
		first, *writers = (*writers)[0], (*writers)[1:]
	}
	return first
}
