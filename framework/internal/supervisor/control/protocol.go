// Package control is the supervisor's API: JSON over a private Unix socket.
package control

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skewwalk/skewwalk/clusters"
	"github.com/skewwalk/skewwalk/clusters/skew"
	"github.com/skewwalk/skewwalk/framework/internal/history"
	"github.com/skewwalk/skewwalk/internal/addon"
	"github.com/skewwalk/skewwalk/internal/pki"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// EnvSocket tells a suite where the supervisor listens.
const EnvSocket = "SKEWWALK_SOCKET"

// SystemNamespace holds canaries and probes in a cluster that skewwalk started.
const SystemNamespace = "skewwalk-system"

// The calls, each with the types of its request and its answer.
var (
	GetStatus = Call[None, Status]{"status"}
	// TakeStep performs a step and returns once its result is observed at work.
	TakeStep = Call[skew.Step, None]{"take-step"}
	// EnterStage tells specs where the walk is, and reads the versions afresh.
	EnterStage       = Call[Position, Status]{"enter-stage"}
	RestartComponent = Call[skew.Instance, None]{"restart-component"}
	// DrainNode drains a node and uncordons it again.
	DrainNode  = Call[string, None]{"drain-node"}
	StartAddon = Call[addon.Spec, Addon]{"start-addon"}
	// PrepareAddon installs what an add-on from a manifest needs before that, and returns its namespace.
	PrepareAddon = Call[addon.Spec, string]{"prepare-addon"}
	GetAddon     = Call[string, Addon]{"get-addon"}
	RestartAddon = Call[AddonRestart, Addon]{"restart-addon"}
	// StartAgain restarts a process, and returns how it failed if it did not stay up. It then stays down.
	StartAgain  = Call[Trial, string]{"start-again"}
	GetAddonLog = Call[string, string]{"get-addon-log"}
	LoadImage   = Call[string, None]{"load-image"}
	// GetMetrics returns an instance's /metrics page. Without a node it asks the component's first instance.
	GetMetrics = Call[skew.Instance, string]{"get-metrics"}
	// GetWebhookHost says where an API server on this machine can send the user's webhooks.
	GetWebhookHost = Call[None, WebhookHost]{"get-webhook-host"}
	// CollectLogs updates the log folder.
	CollectLogs = Call[None, None]{"collect-logs"}
	// IssueCredentials returns an administrator's certificate for the named user.
	IssueCredentials = Call[string, pki.Pair]{"issue-credentials"}
	// TakeHistory returns the exits and the effects since its last call.
	TakeHistory = Call[None, history.History]{"take-history"}
	// CopyAuditLog writes the audit events since its last call to the named file.
	CopyAuditLog = Call[string, None]{"copy-audit-log"}
	// AwaitDeath blocks until something has died, and returns what.
	AwaitDeath = Call[None, Death]{"await-death"}
	// Keep lets the cluster outlive the runner.
	Keep = Call[None, None]{"keep"}
	// Shutdown removes the cluster and ends the supervisor.
	Shutdown = Call[None, None]{"shutdown"}
)

// None is an empty request or answer.
type None struct{}

// Position is a place in the walk.
type Position struct {
	StageID string
	Step    skew.Step
	// Next is the step that follows, or nil at the last stage.
	Next *skew.Step
	// NotEvicted lists, after someone else's step, the pods whose nodes it left alone.
	NotEvicted []types.UID
}

// Status is the cluster as specs see it.
type Status struct {
	Position
	RunID      string
	Kubeconfig string
	APIServers []clusters.APIServer
	// StateDir holds survival state and lasts the whole walk.
	StateDir    string
	Versions    []clusters.Observed
	NotUpgraded []string
	// Emulating has each instance that emulates an older minor, with that minor as its version.
	Emulating skew.State
	// RealNodes says that kubelets run the pods.
	RealNodes bool
	// Managed says that skewwalk started the cluster, and may restart and drain it.
	Managed bool
	// AgentImages has the image of each agent release that the nodes can run.
	AgentImages map[string]string
	Addons      []Addon
	// Evicted lists every pod that a drain has removed so far.
	Evicted []types.UID
	// ForcedDown lists the controllers whose last ready pod the step has forced out, while no new one fitted a node.
	ForcedDown []types.UID
	Warnings   []string
	// Died is nil unless something has.
	Died *Death
}

// Death says what has stopped for good. Cause is zero unless that is an add-on.
type Death struct {
	Text  string
	Cause refusal.Cause
}

// State returns the observed versions. One that cannot be read is left out.
func (s Status) State() skew.State {
	var state skew.State
	for _, o := range s.Versions {
		if v, err := skew.ParseReported(o.Version); err == nil {
			state = append(state, skew.Instance{Component: o.Component, Node: o.Node, Version: v})
		}
	}
	return state
}

// Acting is State with the emulated minor in place of the binary's version, where there is one.
func (s Status) Acting() skew.State {
	state := s.State()
	for n, i := range state {
		state[n].Version = cmp.Or(s.Emulating.Of(i.Component).On(i.Node).Oldest(), i.Version)
	}
	return state
}

// Addon is a running add-on, or the reason why there is none.
type Addon struct {
	Name        string
	Unavailable string
	Source      addon.Source
	Namespace   string
	Release     string
	// Instance changes whenever the program starts anew.
	Instance string
	// Node is empty unless the add-on runs in a pod.
	Node string
	// Address is a loopback address that leads to the add-on's API for the whole walk.
	Address    string
	ServerName string
	CA         []byte
	Absent     []string
	// PodSelectors find its pods, if it runs in any.
	PodSelectors []string
}

// URL is where the add-on's API is reached.
func (a Addon) URL() string { return "https://" + a.Address }

// HTTPClient returns a client that trusts the add-on's certificate.
func (a Addon) HTTPClient() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.CA)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: a.ServerName}, ForceAttemptHTTP2: true}}
}

// WebhookHost passes webhooks on to exec entries, or stands in for their programs.
type WebhookHost struct {
	URL string
	CA  []byte
}

// ProgramURL leads to an exec entry's own server.
func (h WebhookHost) ProgramURL(entry, path string) string {
	return h.URL + "/program/" + entry + "/" + strings.TrimPrefix(path, "/")
}

// StandInURL allows everything while a Service has a ready pod.
func (h WebhookHost) StandInURL(namespace, service string) string {
	return h.URL + "/stand-in/" + namespace + "/" + service
}

// Trial asks for a program to be started again, and to stay up for a time.
type Trial struct {
	Name   string
	Uptime time.Duration
}

// AddonRestart asks for an add-on to be stopped and started.
type AddonRestart struct {
	Name     string
	Graceful bool
}

// MayHaveEvicted reports whether a drain explains why a pod is gone.
func (s Status) MayHaveEvicted(pod types.UID) bool {
	return slices.Contains(s.Evicted, pod) || s.Step.Kind == skew.StepExternal && !slices.Contains(s.NotEvicted, pod)
}
