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
	// beside names the job that its time is divided by. That comes earlier in the list.
	beside string
	run    func(context.Context) (measurement, error)
}

func walkJobs(provider, floorName string, floor func(context.Context) (measurement, error)) []job {
	return []job{
		{floorName, "", floor},
		{"up, all steps, down, one trivial check", floorName, walk(provider, "--check", "true")},
		{"five suites", floorName, walk(provider)},
	}
}

func localJobs() []job {
	const bare, thousand, inPlace, tenNodes = "the same binaries, started and restarted bare", "1,000 objects", "nodes in place", "a snapshot of 10 nodes"
	const builds, repository, oneChart, threeCharts = "bare kustomize and Helm builds", "plan of 400 entries", "a walk of one chart", "a walk of three charts"
	return append(walkJobs("local", bare, bareWalk),
		job{thousand, bare, walkOf(plainObjects(1_000), "-f", "objects.yaml")},
		job{"10,000 objects", thousand, walkOf(plainObjects(10_000), "-f", "objects.yaml")},
		job{"a real mix", bare, walkOf(mixedObjects(), "--gitops", "cluster")},
		job{inPlace, "", walkOf(servedWorkloads(), "-f", "objects.yaml")},
		job{"nodes replaced", inPlace, walkOf(servedWorkloads(), "-f", "objects.yaml", "--node-strategy", "replace")},
		job{tenNodes, "", walkOf(snapshotOf(10), "--snapshot", ".", "--platform", "gke")},
		job{"a snapshot of 100 nodes", tenNodes, walkOf(snapshotOf(100), "--snapshot", ".", "--platform", "gke")},
		job{builds, "", bareBuilds(repositoryOf(300, 100))},
		job{repository, builds, planOf(repositoryOf(300, 100))},
		job{"plan of 4,000 entries", repository, planOf(repositoryOf(3_000, 1_000))},
		job{oneChart, "", searchCharts(1, false)},
		job{"a search of its 50 versions", oneChart, searchCharts(1, true)},
		job{threeCharts, "", searchCharts(3, false)},
		job{"a search of their 150 versions", threeCharts, searchCharts(3, true)},
	)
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
	jobs := localJobs()
	if provider == "kind" {
		var plain plainKind
		defer func() { err = errors.Join(err, plain.close()) }()
		jobs, rounds = walkJobs(provider, "plain kind and kubeadm", plain.walk), cmp.Or(rounds, 3)
	}
	besideOf := func(j job) int {
		return slices.IndexFunc(jobs, func(other job) bool { return other.name == cmp.Or(j.beside, j.name) })
	}
	due := make([]bool, len(jobs))
	for n, j := range slices.Backward(jobs) {
		due[n] = due[n] || wanted.MatchString(j.name)
		due[besideOf(j)] = due[besideOf(j)] || due[n]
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
				slices.Max(times[n]), median(times[n])/median(times[besideOf(j)]), j.beside, median(memory[n]))
		}
	}
	return nil
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }
