package framework

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/onsi/ginkgo/v2"

	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/textfile"
)

const (
	survivalLabel = control.LabelSurvival
	// survivalFormat is the version of the state files.
	survivalFormat = 1
)

// Survival is a spec that sets something up at the baseline and verifies it at
// every stage. Each stage is a new process, so all that it remembers is State,
// which is stored as JSON after each function.
type Survival[State any] struct {
	// Setup runs once, at the baseline.
	Setup func(ctx context.Context, state *State)
	// Verify runs at every stage, and at the baseline after Setup.
	Verify func(ctx context.Context, state *State)
	// BeforeStep, if set, runs after all of a stage's specs, just before the
	// step in Stage.Next.
	BeforeStep func(ctx context.Context, state *State)
}

type survivalFile[State any] struct {
	Format     int      `json:"format"`
	Spec       string   `json:"spec"`
	Namespaces []string `json:"namespaces"`
	State      State    `json:"state"`
}

// Survives defines a survival spec. The decorators are Ginkgo's.
func Survives[State any](f *Framework, text string, spec Survival[State], decorators ...any) {
	ginkgo.GinkgoHelper()
	labels := ginkgo.Label(survivalLabel)
	if spec.BeforeStep != nil {
		labels = append(labels, control.LabelBeforeStep)
	}
	ginkgo.It(text, append(decorators, labels, func(ctx ginkgo.SpecContext) { spec.run(ctx, f) })...)
}

func (s Survival[State]) run(ctx context.Context, f *Framework) {
	report := ginkgo.CurrentSpecReport()
	// The outermost label is the suite's name, which tells equal texts apart.
	file := survivalFile[State]{Format: survivalFormat, Spec: report.Labels()[0] + ": " + strings.TrimSpace(report.FullText())}
	path := filepath.Join(f.status.StateDir, fmt.Sprintf("survival-%.8x.json", sha256.Sum256([]byte(file.Spec))))
	beforeStep := os.Getenv(control.EnvBeforeStep) != ""

	switch err := file.load(path); {
	case err == nil:
		f.namespaces, f.Namespace = file.Namespaces, file.Namespaces[0]
	case !errors.Is(err, fs.ErrNotExist):
		must(err)
	case !f.Stage.IsBaseline() || beforeStep:
		ginkgo.Skip("there is nothing to verify: its set-up was skipped or failed at the baseline")
	default:
		f.Namespace = f.NewNamespace(ctx)
		s.Setup(ctx, &file.State)
	}
	// Saved on failure too, so that a spec can move on from what it has reported.
	ginkgo.DeferCleanup(func() error {
		file.Namespaces = f.namespaces
		return textfile.SaveState(path, file)
	})
	if beforeStep {
		s.BeforeStep(ctx, &file.State)
	} else {
		s.Verify(ctx, &file.State)
	}
}

func (s *survivalFile[State]) load(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, s); err != nil {
		return fmt.Errorf("reading the survival state in %s: %w", path, err)
	}
	if s.Format != survivalFormat || len(s.Namespaces) == 0 {
		return fmt.Errorf("%s is not survival state of format %d", path, survivalFormat)
	}
	return nil
}
