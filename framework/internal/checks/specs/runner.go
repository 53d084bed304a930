package specs

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/framework/internal/input/catalog"
	"github.com/skewwalk/skewwalk/framework/internal/observe"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor/control"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

// hangGrace is how long past its own timeout a child may take to report.
const hangGrace = 2 * time.Minute

// Runner runs the selected specs at each stage.
type Runner struct {
	Specs []catalog.Spec
	// Env tells a child where the supervisor and the cluster are.
	Env []string
	// TempDir takes Ginkgo's reports.
	TempDir       string
	Timeout       time.Duration
	FlakeAttempts int
	// Shards is how many processes one suite's parallel specs are spread over.
	Shards int
	// CleanUp is how long an interrupted child gets to undo its changes.
	CleanUp time.Duration
	// Finished is told of each spec's end.
	Finished func(line string)
}

// Run runs every spec in two waves, because Serial means nothing between Ginkgo
// runs: the parallel specs of all suites side by side, then the serial ones, a
// suite at a time. The error says which specs gave no result.
func (r Runner) Run(ctx context.Context, logDir string) ([]observe.Observation, error) {
	return r.waves(ctx, r.Specs, logDir, "")
}

// BeforeStep lets the survival specs that ask for it act before the next step,
// and puts their failures in place of their results.
func (r Runner) BeforeStep(ctx context.Context, logDir string, results []observe.Observation) error {
	acting := slices.DeleteFunc(slices.Clone(r.Specs), func(s catalog.Spec) bool { return !slices.Contains(s.Labels, control.LabelBeforeStep) })
	r.Env, r.Finished = append(slices.Clone(r.Env), control.EnvBeforeStep+"=1"), func(string) {}
	acted, err := r.waves(ctx, acting, logDir, "-before-step")
	for _, act := range acted {
		n := slices.IndexFunc(results, func(r observe.Observation) bool { return r.Suite == act.Suite && r.Name == act.Name })
		if n >= 0 && results[n].State != observe.Refused && (act.State == observe.Refused || act.Flaked) {
			act.Message += "\n(This was while preparing for the next step.)"
			results[n] = act
		}
	}
	return err
}

func (r Runner) waves(ctx context.Context, selected []catalog.Spec, logDir, suffix string) ([]observe.Observation, error) {
	var mu sync.Mutex
	var results []observe.Observation
	var errs []error
	parallel, serial := split(selected, max(r.Shards, 1))
	inTurn(append([][]batch{parallel}, slices.Collect(slices.Chunk(serial, 1))...), func(b batch, turn <-chan struct{}) {
		found, err := r.runChild(ctx, b.specs, filepath.Join(logDir, b.name+suffix+".log"), turn)
		mu.Lock()
		defer mu.Unlock()
		results, errs = append(results, found...), append(errs, err)
	})
	return results, errors.Join(errs...)
}

// inTurn calls run for each batch while the wave before its own is still at work, since a
// process is slow to start. It closes turn when that wave has ended.
func inTurn(waves [][]batch, run func(b batch, turn <-chan struct{})) {
	earlier := &sync.WaitGroup{}
	for _, batches := range waves {
		wave, turn := &sync.WaitGroup{}, make(chan struct{})
		for _, b := range batches {
			wave.Go(func() { run(b, turn) })
		}
		earlier.Wait()
		close(turn)
		earlier = wave
	}
	earlier.Wait()
}

// batch is the specs of one child.
type batch struct {
	name  string
	specs []catalog.Spec
}

// split deals specs out to children. A suite's ordered specs stay together.
func split(selected []catalog.Spec, shards int) (parallel, serial []batch) {
	add := func(batches []batch, name string, spec catalog.Spec) []batch {
		n := slices.IndexFunc(batches, func(b batch) bool { return b.name == name })
		if n < 0 {
			return append(batches, batch{name, []catalog.Spec{spec}})
		}
		batches[n].specs = append(batches[n].specs, spec)
		return batches
	}
	dealt := map[string]int{}
	for _, spec := range selected {
		switch {
		case spec.Serial:
			serial = add(serial, spec.Suite+"-serial", spec)
		case spec.Ordered:
			parallel = add(parallel, fmt.Sprintf("%s-%d", spec.Suite, shards), spec)
		default:
			parallel = add(parallel, fmt.Sprintf("%s-%d", spec.Suite, dealt[spec.Suite]%shards+1), spec)
			dealt[spec.Suite]++
		}
	}
	return parallel, serial
}

func (r Runner) runChild(ctx context.Context, expected []catalog.Spec, logPath string, turn <-chan struct{}) ([]observe.Observation, error) {
	if ctx.Err() != nil {
		return nil, nil
	}
	j := job{Suite: expected[0].Suite, Timeout: r.Timeout, FlakeAttempts: r.FlakeAttempts}
	j.Report = filepath.Join(r.TempDir, filepath.Base(logPath)+".json")
	for _, spec := range expected {
		j.Names = append(j.Names, spec.Name)
	}
	defer func() { _ = os.Remove(j.Report) }() // The next stage must not find this one's answer.
	exit, err := r.execute(ctx, j, logPath, turn)
	if err != nil {
		return nil, fmt.Errorf("running the suite %s: %w", j.Suite, err)
	}
	results, err := readResults(j.Report, expected)
	if err != nil && ctx.Err() == nil {
		return results, fmt.Errorf("the suite %s ended (%s), and %w. The end of %s:\n%s", j.Suite, exit, err, filepath.Base(logPath),
			textutil.Indent(textutil.LogEnd(textutil.FileEnd(logPath, 0)), "  "))
	}
	return results, nil
}

// execute runs a child to its end and describes that end.
func (r Runner) execute(ctx context.Context, j job, logPath string, turn <-chan struct{}) (string, error) {
	self, selfErr := os.Executable()
	argument, jobErr := json.Marshal(j)
	if err := errors.Join(selfErr, jobErr, os.MkdirAll(filepath.Dir(logPath), 0o755)); err != nil {
		return "", err
	}
	log, err := os.Create(logPath)
	if err != nil {
		return "", err
	}
	defer func() { _ = log.Close() }()
	reader, writer := io.Pipe()
	var copying sync.WaitGroup
	copying.Go(func() { r.follow(reader, log) })
	defer copying.Wait()
	defer func() { _ = writer.Close() }()

	input, held, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer func() { _, _ = input.Close(), held.Close() }()
	child, err := process.Start(process.Spec{Path: self, Args: []string{Command, string(argument)}, Env: r.Env, Input: input, Output: writer})
	if err != nil {
		return "", err
	}
	<-turn
	if ctx.Err() != nil {
		child.Kill()
	}
	_ = held.Close()
	select {
	case <-child.Done():
	case <-ctx.Done():
		child.Stop(r.CleanUp)
	case <-time.After(r.Timeout + hangGrace):
		child.Kill()
	}
	return child.Status(), nil
}

// follow copies a child's output to its log and announces finished specs.
func (r Runner) follow(output io.Reader, log io.Writer) {
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if finished, found := strings.CutPrefix(line, doneMark); found {
			r.Finished(strings.TrimSpace(finished))
		}
		_, _ = io.WriteString(log, line) // A full disk shows when the report is saved.
		if err != nil {
			return
		}
	}
}
