// Command bench times walks beside their bare equivalents, taking turns so that
// both meet the same machine. Run it with "make bench", on Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

const (
	from = "1.33.4"
	to   = "1.34.3"
)

type measurement struct {
	took time.Duration
	// megabytes is the peak of the runner and its suite processes together.
	megabytes int
}

type job struct {
	name string
	run  func(context.Context) (measurement, error)
}

func main() {
	provider := flag.String("provider", "local", "local or kind")
	rounds := flag.Int("rounds", 0, "runs of each job (default 5 on local, 3 on kind)")
	only := flag.String("only", "", "run only the groups whose name holds this")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := bench(ctx, *provider, *only, *rounds)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func bench(ctx context.Context, provider, only string, rounds int) (err error) {
	trivial := job{"up, all steps, down, one trivial check", walk(provider, "--check", "true")}
	suites := []job{{"five suites at every stage", walk(provider)}}
	groups, defaultRounds := map[string][]job{
		"overhead": {{"the same binaries, started and restarted bare", bareWalk}, trivial},
		"suites":   suites,
		"objects":  {{"100 objects", walkObjects(100)}, {"1,000 objects", walkObjects(1000)}},
	}, 5
	if provider == "kind" {
		var plain plainKind
		defer func() { err = errors.Join(err, plain.close()) }()
		groups, defaultRounds = map[string][]job{"overhead": {{"plain kind and kubeadm", plain.walk}, trivial}, "suites": suites}, 3
	}
	rounds = cmp.Or(rounds, defaultRounds)
	fmt.Printf("| %s, %s to %s | median of %d | range | ratio | memory |\n|---|---|---|---|---|\n", provider, from, to, rounds)
	for _, name := range []string{"overhead", "suites", "objects"} {
		if strings.Contains(name, only) {
			if err := compare(ctx, groups[name], rounds); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare prints each job's median, and its ratio to the first job's.
func compare(ctx context.Context, jobs []job, rounds int) error {
	times, memory := make([][]float64, len(jobs)), make([][]int, len(jobs))
	for round := range rounds {
		for n, j := range jobs {
			m, err := j.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", j.name, err)
			}
			log.Printf("%s, %d of %d: %.1f s", j.name, round+1, rounds, m.took.Seconds())
			times[n], memory[n] = append(times[n], m.took.Seconds()), append(memory[n], m.megabytes)
		}
	}
	for n, j := range jobs {
		slices.Sort(times[n])
		slices.Sort(memory[n])
		median := times[n][rounds/2]
		fmt.Printf("| %s | %.1f s | %.1f to %.1f s | %.2f | %d MB |\n",
			j.name, median, times[n][0], times[n][rounds-1], median/times[0][rounds/2], memory[n][rounds/2])
	}
	return nil
}
