package judge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/framework/internal/report"
)

// play is a random history in which each disturbance has its effect.
type play struct {
	*script
	random *rand.Rand
	// pods holds each object's running pods, all on the node one.
	pods      map[history.Ref][]string
	revisions map[history.Ref]string
	names     int
}

func newPlay(seed uint64) *play {
	p := &play{
		script: newScript(), random: rand.New(rand.NewPCG(seed, 0)),
		pods: map[history.Ref][]string{web: {"web-a"}, db: {"db-a"}}, revisions: map[history.Ref]string{web: "r1", db: "r1"},
	}
	return p
}

func (p *play) name() string {
	p.names++
	return fmt.Sprint("n", p.names)
}

func (p *play) object() history.Ref { return []history.Ref{web, db}[p.random.IntN(2)] }

// replace takes one pod away through remove, and starts another.
func (p *play) replace(ref history.Ref, remove func(pod string)) {
	remove(p.pods[ref][0])
	p.pods[ref] = []string{p.name()}
	p.created(ref, p.pods[ref][0], "one", p.revisions[ref])
}

func (p *play) declared() {
	ref := p.object()
	actions := []func(){
		func() { p.replace(ref, func(pod string) { p.drain(ref, pod, "one") }) },
		func() {
			p.replace(ref, func(pod string) { p.removed(ref, pod, "one", p.as(history.RunsCommand, "check")) })
		},
		func() { p.write(ref, p.as(history.RunsCommand, "check"), "data.mode", "a", "b") },
		func() {
			p.write(ref, p.as(history.Upgrades, "app"), "spec.template.image", "a", "b").Template = true
			p.revisions[ref] = p.name()
			p.replace(ref, func(pod string) { p.removed(ref, pod, "one", nobody) })
		},
		func() {
			p.during(loneServerAway, func() { p.exit(history.Exit{Program: "op", Status: "exit status 1"}) })
		},
		func() {
			p.Declare(history.Effect{Kind: history.RestartsContainers, Node: "three"})
			pod := p.name()
			p.created(ref, pod, "three", p.revisions[ref])
			p.restarted(ref, pod, "three", 1)
		},
	}
	actions[p.random.IntN(len(actions))]()
	p.settle(web, db)
}

// undeclared returns the name of the result that must fail.
func (p *play) undeclared() string {
	ref, by := p.object(), []history.Writer{operator, nobody}[p.random.IntN(2)]
	actions := []func(){
		func() { p.replace(ref, func(pod string) { p.removed(ref, pod, "one", by) }) },
		func() { p.restarted(ref, p.pods[ref][0], "one", 1) },
		func() { p.write(ref, by, "data.mode", "a", "b") },
		func() { p.scale(ref, by, 5) },
		func() { p.created(ref, p.name(), "one", p.name()) },
		func() {
			p.add(history.Event{Write: &history.Write{Object: ref, Deleted: true, By: by}})
			p.add(history.Event{Write: &history.Write{Object: ref, Created: true, By: by}})
		},
	}
	defer p.settle(web, db)
	if n := p.random.IntN(len(actions) + 1); n < len(actions) {
		actions[n]()
		return ref.Name + " " + IsUndisturbed
	}
	p.exit(history.Exit{Program: "op", Status: "exit status 1"})
	return AddonsKeepRunning
}

func (p *play) someDeclared() {
	for range p.random.IntN(8) {
		p.declared()
	}
}

func (p *play) failures() (names []string) {
	for _, result := range Stage(p.All(), "step").Results {
		if result.Status != report.Passed {
			names = append(names, result.Name)
		}
	}
	return names
}

func TestExactlyWhatNoEffectCoversFails(t *testing.T) {
	for seed := range uint64(2000) {
		p := newPlay(seed)
		p.Enter("earlier")
		p.someDeclared()
		p.Enter("step")
		p.someDeclared()
		if got := p.failures(); len(got) > 0 {
			t.Fatalf("seed %d: with only declared effects: %s", seed, unpassed(Stage(p.All(), "step")))
		}
		want := p.undeclared()
		p.someDeclared()
		if got := p.failures(); !slices.Equal(got, []string{want}) {
			t.Fatalf("seed %d: %q failed, want %q", seed, got, want)
		}
	}
}

// BenchmarkStage shows how time and memory grow with the history.
func BenchmarkStage(b *testing.B) {
	for _, actions := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(actions), func(b *testing.B) {
			p := newPlay(1)
			for range actions {
				p.declared()
			}
			b.ReportAllocs()
			for b.Loop() {
				Stage(p.All(), "step")
			}
		})
	}
}
