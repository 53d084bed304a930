package judge

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// verdictCase wants, of what has not passed, the parts between its stars. An empty one wants a pass without a warning.
type verdictCase struct {
	want  string
	write func(*script)
}

func check(t *testing.T, cases map[string]verdictCase) {
	for name, c := range cases {
		s := newScript()
		c.write(s)
		got := unpassed(Stage(s.All(), "step"))
		pattern := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(c.want), `\*`, ".*") + "$"
		if !regexp.MustCompile(pattern).MatchString(got) || strings.Count(got, "failed ") > max(1, strings.Count(c.want, "failed ")) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

const webFails = "failed web is undisturbed: *"

func TestWrites(t *testing.T) {
	check(t, map[string]verdictCase{
		"nothing": {"", func(*script) {}},
		"an operator's": {webFails + "the program meddler*- data.mode: live\n+ data.mode: test", func(s *script) {
			s.write(web, operator, "data.mode", "live", "test")
		}},
		"one that is undone": {webFails + "+ data.mode: test*", func(s *script) {
			s.write(web, operator, "data.mode", "live", "test")
			s.write(web, operator, "data.mode", "test", "live")
		}},
		"a field that the server drops": {webFails + "the API server itself*- spec.x: 1", func(s *script) {
			s.write(web, history.Writer{Server: true}, "spec.x", "1", history.Absent)
		}},
		"a deletion and a new object": {webFails + "deleted and created again*", func(s *script) {
			s.add(history.Event{Write: &history.Write{Object: web, Deleted: true, By: operator}})
			s.add(history.Event{Write: &history.Write{Object: web, Created: true, By: operator}})
		}},
		"a command's": {"warning: smoke changed data.mode of Deployment shop/web", func(s *script) {
			s.write(web, s.as(history.RunsCommand, "smoke"), "data.mode", "live", "test")
		}},
		"an operator's while a command runs": {webFails, func(s *script) {
			s.during(history.Effect{Kind: history.RunsCommand, User: "skewwalk:smoke"}, func() { s.write(web, operator, "data.mode", "live", "test") })
		}},
		"one in an earlier stage": {"", func(s *script) {
			s.Enter("earlier")
			s.write(web, operator, "data.mode", "live", "test")
		}},
		"what could not be compared": {"skipped web is undisturbed: no digest", func(s *script) {
			s.add(history.Event{Gap: &history.Gap{Object: &web, Reason: "no digest"}})
		}},
	})
}

func TestPods(t *testing.T) {
	autoscaled := func(s *script) { s.add(history.Event{Autoscaler: &history.Autoscaler{Object: web, Min: 1, Max: 3}}) }
	oldKubelet := history.Effect{Kind: history.RestartsContainers, Node: "one"}
	check(t, map[string]verdictCase{
		"a replaced pod": {webFails + "its pod web-a was replaced.", func(s *script) { s.removed(web, "web-a", "one", nobody) }},
		"an evicted pod": {"", func(s *script) { s.drain(web, "web-a", "one"); s.created(web, "web-c", "two", "r1") }},
		"another than the evicted": {webFails + "its pod web-b was replaced.", func(s *script) {
			s.drain(web, "web-a", "one")
			s.removed(web, "web-b", "two", nobody)
		}},
		"a rollout behind a drain":    {webFails + "web-a was replaced.", func(s *script) { s.drain(web, "web-a", "one"); s.created(web, "web-c", "two", "r2") }},
		"a restart on a drained node": {webFails + "web-a restarted*", func(s *script) { s.drain(db, "db-a", "one"); s.restarted(web, "web-a", "one", 1) }},
		"a replacement that crashes once": {webFails + "web-c restarted*", func(s *script) {
			s.drain(web, "web-a", "one")
			s.created(web, "web-c", "two", "r1")
			s.restarted(web, "web-c", "two", 1)
		}},
		"the restart that an old kubelet's upgrade brings": {"", func(s *script) { s.Declare(oldKubelet); s.restarted(web, "web-a", "one", 1) }},
		"a second restart": {webFails + "from 1 to 2*", func(s *script) {
			s.Declare(oldKubelet)
			s.restarted(web, "web-a", "one", 1)
			s.restarted(web, "web-a", "one", 2)
		}},
		"an operator's scale-down": {webFails + "meddler*scaled it to 1.", func(s *script) { s.scale(web, operator, 1); s.removed(web, "web-a", "one", nobody) }},
		"an autoscaler's":          {"", func(s *script) { autoscaled(s); s.scale(web, nobody, 1); s.removed(web, "web-a", "one", nobody) }},
		"more pods lost than it scaled away": {webFails + "web-b was replaced.", func(s *script) {
			autoscaled(s)
			s.scale(web, nobody, 1)
			s.removed(web, "web-a", "one", nobody)
			s.removed(web, "web-b", "two", nobody)
		}},
		"a scale below the autoscaler's range": {webFails + "+ spec.replicas: 0", func(s *script) { autoscaled(s); s.scale(web, operator, 0) }},
		"a command deletes pods": {"warning: smoke removed pods of Deployment shop/web", func(s *script) {
			s.removed(web, "web-a", "one", s.as(history.RunsCommand, "smoke"))
		}},
		"an upgrade covers only what it changed": {webFails + "web-a was replaced.", func(s *script) {
			s.write(db, s.as(history.Upgrades, "app"), "spec.template.image", "v1", "v2").Template = true
			s.created(db, "db-c", "one", "r2")
			s.removed(db, "db-a", "one", nobody)
			s.removed(web, "web-a", "one", nobody)
		}},
		"a rollout after the harmless update": {"failed web takes a real update: *only a new annotation*", func(s *script) {
			s.add(history.Event{Updated: []history.Ref{web}})
			s.created(web, "web-c", "one", "r2")
		}},
	})
}

func TestSomeoneElsesUpgrade(t *testing.T) {
	upgraded := func(s *script, node history.Node) {
		s.Declare(history.Effect{Kind: history.ChangesNodes})
		s.add(history.Event{Node: &node})
		s.removed(web, "web-a", "one", nobody)
	}
	check(t, map[string]verdictCase{
		"its node was replaced":      {"", func(s *script) { upgraded(s, history.Node{Name: "one", Replaced: true}) }},
		"its node has a new kubelet": {"skipped web is undisturbed: *cannot tell", func(s *script) { upgraded(s, history.Node{Name: "one", NewKubelet: true}) }},
		"only another node has":      {webFails, func(s *script) { upgraded(s, history.Node{Name: "two", NewKubelet: true}) }},
	})
}

func TestExits(t *testing.T) {
	const crashes, dies = "failed add-ons do not crash: ", "failed the cluster keeps running: "
	panics := history.Exit{Program: "op", Status: "exit status 2", LastLines: "panic: nil map"}
	givesUp := history.Exit{Program: "op", Status: "exit status 1", LastLines: "connection refused"}
	losesLease := history.Exit{Program: "kube-scheduler", Component: true, Node: "cp", Status: "exit status 1", LastLines: "leader election lost"}
	ends := history.Exit{Program: "op", Status: history.CleanExit}
	while := func(effect history.Effect, exit history.Exit) func(*script) {
		return func(s *script) { s.during(effect, func() { s.exit(exit) }) }
	}
	check(t, map[string]verdictCase{
		"a panic":                            {crashes + "the add-on op exited (exit status 2). panic: nil map", func(s *script) { s.exit(panics) }},
		"a panic while its server is away":   {crashes + "*", while(loneServerAway, panics)},
		"it gives up on its server":          {"", while(loneServerAway, givesUp)},
		"it gives up while others serve":     {crashes + "*", while(oneServerAway, givesUp)},
		"it gives up after the step":         {crashes + "*", func(s *script) { s.during(loneServerAway, func() {}); s.exit(givesUp) }},
		"it just ends":                       {crashes + "*exit status 0*", func(s *script) { s.exit(ends) }},
		"it ends in order to be restarted":   {"", while(history.Effect{Kind: history.ExitsCleanly, Program: "op"}, ends)},
		"a lost lease with no server away":   {dies + "kube-scheduler on cp exited*", func(s *script) { s.exit(losesLease) }},
		"a lost lease just after its server": {"", func(s *script) { s.during(oneServerAway, func() {}); s.exit(losesLease) }},
		"a lost lease long after": {dies + "*", func(s *script) {
			s.during(oneServerAway, func() {})
			s.now = s.now.Add(time.Minute)
			s.exit(losesLease)
		}},
	})
}

func TestCalls(t *testing.T) {
	call := func(s *script, codes ...int) {
		calls := &history.Calls{By: operator, Resource: "widgets.example.com", Verb: "list"}
		for _, code := range codes {
			s.now = s.now.Add(time.Second)
			if code == 200 {
				calls.Succeeded = s.now
			} else {
				calls.Refused = append(calls.Refused, history.Refusal{At: s.now, Code: code, Version: "v1"})
			}
		}
		s.add(history.Event{Calls: calls})
	}
	after := func(baseline int, step func(*script)) func(*script) {
		return func(s *script) {
			s.Enter("baseline")
			call(s, baseline)
			s.Enter("step")
			step(s)
		}
	}
	check(t, map[string]verdictCase{
		"they keep failing": {"failed the calls of meddler keep succeeding: list widgets.example.com (v1)*404*", after(200, func(s *script) { call(s, 200, 404, 404) })},
		"one fails":         {"", after(200, func(s *script) { call(s, 403) })},
		"they recover":      {"", after(200, func(s *script) { call(s, 403, 403, 200) })},
		"they never worked": {"", after(403, func(s *script) { call(s, 403, 403) })},
		"its server starts": {"", after(200, func(s *script) { s.during(loneServerAway, func() { call(s, 403, 403) }) })},
	})
}

func TestOperands(t *testing.T) {
	operand := history.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "cache"}
	stage := func(name string) func(*script) { return func(s *script) { s.Enter(name) } }
	writes := func(path string) func(*script) {
		return func(s *script) { s.write(operand, operator, path, history.Absent, "new") }
	}
	command := func(r history.Request) func(*script) {
		return func(s *script) { r.By = s.as(history.RunsCommand, "tests"); s.add(history.Event{Request: &r}) }
	}
	upgrade := func(entry string) func(*script) {
		return func(s *script) {
			s.during(history.Effect{Kind: history.Upgrades, Program: entry}, func() { s.settle() })
		}
	}
	inOrder := func(events ...func(*script)) func(*script) {
		return func(s *script) {
			s.Enter("baseline")
			s.add(history.Event{Followed: &history.Followed{Object: operand, ReadOnly: true, Operand: true}})
			s.add(history.Event{Titled: &history.Titled{Object: operand, Title: operand.Name}})
			s.settle(operand)
			s.Enter("step")
			for _, event := range events {
				event(s)
			}
		}
	}
	const fails, skipped = "failed cache is undisturbed: *", "skipped cache is undisturbed: its operator has *"
	rolls, earlier, step := writes("spec.template.spec.hostname"), stage("earlier"), stage("step")
	here, elsewhere := command(history.Request{Custom: true, Namespace: "shop"}), command(history.Request{Custom: true, Namespace: "test"})
	check(t, map[string]verdictCase{
		"a new template":                      {fails, inOrder(rolls)},
		"a field outside the template":        {"", inOrder(writes("spec.minReadySeconds"))},
		"the annotation of our own update":    {skipped, inOrder(writes("spec.template.metadata.annotations." + kube.UpdateAnnotation))},
		"after a command's custom resource":   {skipped, inOrder(elsewhere, rolls)},
		"before that":                         {fails, inOrder(rolls, here)},
		"after a command's new ConfigMap":     {fails, inOrder(command(history.Request{Verb: "create", Namespace: "shop"}), rolls)},
		"after an earlier stage's, here":      {skipped, inOrder(earlier, here, step, rolls)},
		"after an earlier stage's, elsewhere": {fails, inOrder(earlier, elsewhere, step, rolls)},
		"soon after its operator's upgrade":   {"", inOrder(earlier, upgrade("meddler"), step, rolls)},
		"soon after a bundle's":               {"", inOrder(earlier, upgrade(""), step, rolls)},
		"soon after another's":                {fails, inOrder(earlier, upgrade("other"), step, rolls)},
	})
}
