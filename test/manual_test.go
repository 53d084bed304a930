package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	// example is a file that a page says to save, or a console with commands and what they print.
	example  = regexp.MustCompile("(?s)Save this as `([^`]+)`:\n\n```\\w+\n(.*?)```|```console\n(.*?)```")
	verdicts = map[string]int{"FAIL": 1, "ERROR": 3}
)

// follow does what a page says in a folder, with an installed binary. Each line of output that the page shows must be printed.
func follow(t *testing.T, page, dir string) {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	commands := 0
	for _, found := range example.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r\n", "\n"), -1) {
		if path := filepath.Join(dir, found[1]); found[1] != "" {
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, []byte(found[2]), 0o644))
		}
		for _, typed := range strings.Split("\n"+found[3], "\n$ ")[1:] {
			line, shown, _ := strings.Cut(typed, "\n")
			run := command(t)
			shell := exec.Command("sh", "-c", line)
			shell.Env = append(run.cmd.Env, "PATH="+filepath.Dir(run.cmd.Path)+string(filepath.ListSeparator)+os.Getenv("PATH"))
			shell.Dir, shell.Stdout, shell.Stderr, run.cmd = dir, run.cmd.Stdout, run.cmd.Stderr, shell
			verdict, _, _ := strings.Cut(shown, " ")
			run.run().exits(verdicts[verdict], strings.Split(strings.ReplaceAll(shown, "...", ""), "\n")...)
			commands++
		}
	}
	if commands == 0 {
		t.Errorf("%s has no command", page)
	}
}

func TestTheReadmesExampleWorksAsWritten(t *testing.T) {
	inFullRun(t)
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../examples")))
	follow(t, "../README.md", dir)
}

func TestTheFirstWalkWorksAsWritten(t *testing.T) {
	inFullRun(t)
	follow(t, "../docs/first-walk.md", t.TempDir())
}

func TestTheRepositoryTutorialWorksAsWritten(t *testing.T) {
	inFullRun(t)
	follow(t, "../docs/repository-in-ci.md", t.TempDir())
}

func TestTheLiveClusterTutorialWorksAsWritten(t *testing.T) {
	inFullRun(t)
	dir := t.TempDir()
	source := keep(t, "--from", "1.33.4", "-f", nodesDir+"no-budget.yaml", "--node-label", "kubernetes.azure.com/agentpool=main")
	must(t, os.Symlink(source.kubeconfig, filepath.Join(dir, "prod.yaml")))
	follow(t, "../docs/platforms.md", dir)
}

func TestTheOperatorTutorialWorksAsWritten(t *testing.T) {
	inFullRun(t)
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "releases", "1.0.0"), os.DirFS(cacheBundle(t, "1.0.0", ""))))
	must(t, os.CopyFS(filepath.Join(dir, "releases", "2.0.0"), os.DirFS(cacheBundle(t, "2.0.0", ", replaces: caches.v1.0.0"))))
	follow(t, "../docs/test-an-operator.md", dir)
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"../*.md", "../docs/*.md", "../docs/*/*.md"} {
		found, _ := filepath.Glob(pattern)
		pages = append(pages, found...)
	}
	notInAnchor := regexp.MustCompile(`[^\w -]`)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if link[1] == "" {
				target = page
			}
			_, err := os.Stat(target)
			content, _ := os.ReadFile(target) // It may be a folder.
			isFound := err == nil && link[2] == ""
			for line := range strings.Lines(string(content)) {
				title := strings.TrimSpace(notInAnchor.ReplaceAllString(strings.ToLower(line), ""))
				isFound = isFound || strings.HasPrefix(line, "#") && strings.ReplaceAll(title, " ", "-") == link[2]
			}
			if !isFound {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}
