// Package cli is skewwalk's commands. It is public so that a user can link a
// binary with suites of their own: see examples/own-suite.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/skewwalk/skewwalk/fixtures"
	"github.com/skewwalk/skewwalk/framework"
	"github.com/skewwalk/skewwalk/framework/internal/checks/specs"
	"github.com/skewwalk/skewwalk/framework/internal/report"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
	"github.com/skewwalk/skewwalk/framework/internal/supervisor"
	"github.com/skewwalk/skewwalk/internal/exit"
)

// Main runs the command line with the given suites, and exits.
func Main(suites ...framework.Suite) {
	os.Exit(run(suites, os.Args[1:]))
}

// stderr is the real one, which libraries do not get.
var stderr = os.Stderr

// app is what the commands share.
type app struct {
	suites []framework.Suite
	// secrets holds what no output may show.
	secrets *secrets.Set
}

func run(suites []framework.Suite, args []string) int {
	// After the first signal a second one ends the process at once; the supervisor
	// then removes the cluster by itself.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop)

	a := app{suites, &secrets.Set{}}
	err := runChild(ctx, suites, args)
	isCommand := errors.Is(err, errNotAChild)
	if isCommand {
		err = a.runCommand(ctx, args)
	}
	switch {
	case ctx.Err() != nil && exit.Code(err) != exit.Interrupted && (isCommand || err != nil):
		say(stderr, "skewwalk: interrupted\n")
		return exit.Interrupted
	case err != nil && !errors.Is(err, exit.ErrReported):
		say(stderr, "%s\n", report.Plain("skewwalk: "+a.secrets.Scrub(err.Error())))
	}
	return exit.Code(err)
}

var errNotAChild = errors.New("not a hidden command")

// runChild runs the hidden commands with which skewwalk starts itself.
func runChild(ctx context.Context, suites []framework.Suite, args []string) error {
	switch {
	case len(args) == 1 && args[0] == supervisor.Command:
		return supervisor.Main(ctx, fixtures.Addons())
	case len(args) == 2 && args[0] == specs.Command:
		return specs.RunChild(suites, args[1])
	case len(args) >= 2 && args[0] == "agent":
		return fixtures.Run(ctx, args[1], args[2:])
	}
	return errNotAChild
}

func (a app) runCommand(ctx context.Context, args []string) error {
	a.secrets.LearnEnvironment(os.Environ())
	for _, arg := range args {
		a.secrets.LearnInput(arg)
	}
	// The libraries' own logs would land among the progress lines.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	if discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil { // Kustomize has no logger to set.
		os.Stderr = discard
	}

	parsed := false
	root := a.rootCmd()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateRequiredFlags()
		parsed = err == nil
		return err
	}
	root.SetErr(stderr)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !parsed {
		return exit.Usagef("%w\n\"%s --help\" lists what is valid", err, cmd.CommandPath())
	}
	return err
}

func (a app) rootCmd() *cobra.Command {
	root := &cobra.Command{
		Use:   "skewwalk",
		Short: "Walk a Kubernetes cluster through an upgrade, and name the step that broke something",
		Example: `  skewwalk run --from 1.33 --to 1.34
  skewwalk run --from 1.33 --to 1.34 -f deploy/`,
		SilenceUsage: true, SilenceErrors: true,
	}
	root.AddCommand(
		a.runCmd(), a.planCmd(), a.verifyCmd(), a.snapshotCmd(), a.explainCmd(), a.bisectCmd(), a.matrixCmd(),
		reportCmd(), a.listCmd(), a.doctorCmd(), cleanCmd(), versionCmd(),
	)
	return root
}

// onlyFlags suits a command that takes manifests, before which -f is easily forgotten.
func onlyFlags(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: give manifests with -f, and quote a flag's value if it has spaces", args[0])
	}
	return nil
}

// say writes to a command's output, where nothing can be done about a failure.
func say(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
