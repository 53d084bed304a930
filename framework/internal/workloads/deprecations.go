package workloads

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
)

type subjectKey struct{}

// about marks a request, so that the server's warnings name its object.
func about(ctx context.Context, o *object) context.Context {
	return context.WithValue(ctx, subjectKey{}, o)
}

// warningLog holds the server's warnings during one stage, with their objects.
type warningLog struct {
	mu       sync.Mutex
	subjects map[string][]*object
}

func (l *warningLog) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	o, known := ctx.Value(subjectKey{}).(*object)
	if !known || o.manifest == nil { // Copies repeat their originals' warnings.
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.subjects == nil {
		l.subjects = map[string][]*object{}
	}
	l.subjects[text] = append(l.subjects[text], o)
}

// take returns each warning once, with the objects that caused it.
func (l *warningLog) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var lines []string
	for _, text := range slices.Sorted(maps.Keys(l.subjects)) {
		var titles []string
		for _, o := range l.subjects[text] {
			titles = append(titles, o.Title)
		}
		slices.Sort(titles)
		if titles = slices.Compact(titles); len(titles) > 5 {
			titles = append(titles[:5], fmt.Sprintf("and %d more", len(titles)-5))
		}
		lines = append(lines, fmt.Sprintf("%s: %s", strings.Join(titles, ", "), text))
	}
	l.subjects = nil
	return lines
}

var deprecation = regexp.MustCompile(`(?i)deprecated|unavailable in|non-functional|will be removed`)

// reportDeprecations warns of what this stage has shown. Under --strict it also
// returns a result.
func (s *Session) reportDeprecations(ctx context.Context) ([]report.Result, error) {
	calls, err := s.deprecatedCalls(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	var found []string
	for _, warning := range append(s.warnings.take(), calls...) {
		warning = s.secrets.scrub(warning)
		if s.Warn(warning); deprecation.MatchString(warning) {
			found = append(found, warning)
		}
	}
	if !s.Plan.Strict {
		return nil, nil
	}
	result := report.Result{Suite: suiteWorkloads, Name: "nothing deprecated is used", Status: report.Passed, Message: strings.Join(found, "\n")}
	if len(found) > 0 {
		result.Status = report.Failed
	} else if !s.Plan.RunsOwnPrograms() {
		result.Status, result.Message = report.Skipped, "this run has no object, command or add-on of yours"
	} else if s.server.version.Minor < 19 {
		result.Status, result.Message = report.Skipped, "API servers report deprecations from 1.19 on"
	}
	return []report.Result{result}, nil
}

func (s *Session) deprecatedCalls(ctx context.Context) ([]string, error) {
	if !s.Plan.RunsOwnPrograms() {
		return nil, nil
	}
	copied := filepath.Join(s.TempDir, "audit.log")
	if _, err := control.CopyAuditLog.Do(ctx, s.Supervisor, copied); err != nil {
		return nil, err
	}
	log, err := os.Open(copied)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	return readDeprecatedCalls(log)
}

type auditEvent struct {
	User        struct{ Username string }
	UserAgent   string
	ObjectRef   struct{ APIGroup, APIVersion, Resource string }
	Annotations map[string]string
}

// ourCaller matches the programs whose calls are not the user's to mend.
var ourCaller = regexp.MustCompile(`^(skewwalk(-broker|-olm|-marketplace)?$|(kube-(apiserver|controller-manager|scheduler|proxy)|kubelet|kubeadm)/)`)

// readDeprecatedCalls returns one line for each caller of each deprecated API.
func readDeprecatedCalls(log io.Reader) ([]string, error) {
	calls := map[string]bool{}
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadBytes('\n')
		var e auditEvent
		if bytes.Contains(line, []byte(`"k8s.io/deprecated":"true"`)) && json.Unmarshal(line, &e) == nil && !ourCaller.MatchString(e.UserAgent) {
			removal := "has no removal date yet"
			if release := e.Annotations["k8s.io/removed-release"]; release != "" {
				removal = "is removed in " + release
			}
			program, _, _ := strings.Cut(e.UserAgent, "/")
			calls[fmt.Sprintf("%s (as %s) calls %s %s, which is deprecated and %s",
				program, e.User.Username, path.Join(e.ObjectRef.APIGroup, e.ObjectRef.APIVersion), e.ObjectRef.Resource, removal)] = true
		}
		if errors.Is(err, io.EOF) {
			return slices.Sorted(maps.Keys(calls)), nil
		} else if err != nil {
			return nil, err
		}
	}
}
