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
	"regexp"
	"slices"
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
	// beside is the index of the job that its time is divided by.
	beside int
	run    func(context.Context) (measurement, error)
}

func main() {
	provider := flag.String("provider", "local", "local or kind")
	rounds := flag.Int("rounds", 0, "runs of each job (default 5 on local, 3 on kind)")
	only := flag.String("only", "", "run only the jobs whose name matches this regular expression")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := bench(ctx, *provider, *only, *rounds)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func bench(ctx context.Context, provider, only string, rounds int) (err error) {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	jobs := []job{
		{"the same binaries, started and restarted bare", 0, bareWalk},
		{"up, all steps, down, one trivial check", 0, walk(provider, "--check", "true")},
		{"five suites at every stage", 0, walk(provider)},
		{"1,000 objects", 0, walkObjects(1_000)},
		{"10,000 objects", 3, walkObjects(10_000)},
	}
	if provider == "kind" {
		var plain plainKind
		defer func() { err = errors.Join(err, plain.close()) }()
		jobs, rounds = append([]job{{"plain kind and kubeadm", 0, plain.walk}}, jobs[1:3]...), cmp.Or(rounds, 3)
	}
	due := make([]bool, len(jobs))
	for n, j := range slices.Backward(jobs) {
		due[n] = due[n] || wanted.MatchString(j.name)
		due[j.beside] = due[j.beside] || due[n]
	}
	rounds = cmp.Or(rounds, 5)
	times, memory := make([][]float64, len(jobs)), make([][]int, len(jobs))
	for round := range rounds {
		for n, j := range jobs {
			if !due[n] {
				continue
			}
			m, err := j.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", j.name, err)
			}
			log.Printf("%s, %d of %d: %.1f s, %d MB", j.name, round+1, rounds, m.took.Seconds(), m.megabytes)
			times[n], memory[n] = append(times[n], m.took.Seconds()), append(memory[n], m.megabytes)
		}
	}
	fmt.Printf("| %s, %s to %s | median of %d | range | ratio | to | memory |\n|---|---|---|---|---|---|\n", provider, from, to, rounds)
	for n, j := range jobs {
		if due[n] {
			fmt.Printf("| %s | %.1f s | %.1f to %.1f s | %.2f | %s | %d MB |\n", j.name, median(times[n]), slices.Min(times[n]),
				slices.Max(times[n]), median(times[n])/median(times[j.beside]), jobs[j.beside].name, median(memory[n]))
		}
	}
	return nil
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
