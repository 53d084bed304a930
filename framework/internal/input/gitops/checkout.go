package gitops

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// checkout is the repository on this machine, and the URLs that mean it.
type checkout struct {
	// start is the real path that the user gave.
	start string
	// root is "" until it is known: without a .git, the first path that a source names shows it.
	root string
	// mayGuess is set while the paths come from the user's own files. What is fetched must not choose a folder above start.
	mayGuess bool
	// assumed is the top folder for the other paths, until root is known.
	assumed string
	// pushed is the folder of which Flux's own artifact is made, once a path has shown it.
	pushed string
	// urls is its remotes, and what has been taken for it since.
	urls []string
	// branch is the branch or the commit that is checked out, or "".
	branch string
	note   func(string)
}

func findCheckout(start string, note func(string)) (*checkout, error) {
	start, err := filepath.EvalSymlinks(start)
	if err == nil {
		start, err = filepath.Abs(start)
	}
	if err != nil {
		return nil, err
	}
	c := &checkout{start: start, assumed: start, note: note}
	if !isDir(start) {
		c.assumed = filepath.Dir(start)
	}
	for _, dir := range ancestors(start) {
		if exists(filepath.Join(dir, ".git")) {
			c.root = dir
			c.readGit(filepath.Join(dir, ".git"))
			break
		}
	}
	return c, nil
}

// ancestors begins with dir itself, and ends before the file system's root.
func ancestors(dir string) []string {
	var dirs []string
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// within joins as Flux does: no path leads out of dir.
func within(dir, relative string) string { return filepath.Join(dir, filepath.Clean("/"+relative)) }

var (
	remoteURL  = regexp.MustCompile(`\[remote [^\[]*?\burl\s*=\s*(\S+)`)
	networkURL = regexp.MustCompile(`^(?:[a-z+]+://)?(?:[^/]*@)?([^/:]+)(?::\d+/|[:/])/?(.*?)(?:\.git)?/*$`)
)

func (c *checkout) readGit(gitDir string) {
	link, _ := os.ReadFile(gitDir) // In a worktree it is a file that names the folder.
	target, isLink := strings.CutPrefix(strings.TrimSpace(string(link)), "gitdir: ")
	if isLink && !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(gitDir), target)
	}
	if isLink {
		gitDir = target
	}
	head, _ := os.ReadFile(filepath.Join(gitDir, "HEAD"))
	c.branch = strings.TrimPrefix(strings.TrimSpace(string(head)), "ref: refs/heads/")
	common, _ := os.ReadFile(filepath.Join(gitDir, "commondir"))
	gitDir = filepath.Join(gitDir, strings.TrimSpace(string(common)))
	config, _ := os.ReadFile(filepath.Join(gitDir, "config")) // Without it there are no remotes.
	for _, match := range remoteURL.FindAllStringSubmatch(string(config), -1) {
		if strings.Contains(match[1], ":") && !strings.HasPrefix(match[1], "file:") {
			c.urls = append(c.urls, canonical(match[1]))
		}
	}
}

// canonical gives a repository's HTTPS and SSH addresses one form.
func canonical(url string) string { return networkURL.ReplaceAllString(strings.ToLower(url), "$1/$2") }

// claim records that a URL means this repository.
func (c *checkout) claim(url string) { c.urls = append(c.urls, canonical(url)) }

// is reports whether a source with that URL, which is asked for that path, is this repository.
func (c *checkout) is(url, relative string) bool {
	name := path.Base(canonical(url))
	var why string
	switch {
	case slices.Contains(c.urls, canonical(url)):
		return true
	case c.mayBe(url) && c.holds(relative):
		why = "has the same name and holds " + relative
	case len(c.urls) == 0 && c.holds(relative):
		why = "has no remote to compare and holds " + relative
	case len(c.urls) == 0 && slices.ContainsFunc(c.roots(), func(dir string) bool { return strings.EqualFold(filepath.Base(dir), name) }):
		why = "has no remote to compare and has its name"
	default:
		return false
	}
	c.claim(url)
	c.note(fmt.Sprintf("%s is taken to be this checkout, which %s", download.Redact(url), why))
	return true
}

// roots lists where the checkout may begin, the likeliest first.
func (c *checkout) roots() []string {
	if c.root != "" {
		return []string{c.root}
	}
	if !c.mayGuess {
		return []string{c.assumed}
	}
	dirs := ancestors(c.start)
	here, _ := os.Getwd()
	if slices.Contains(dirs, here) {
		return append([]string{here}, dirs...)
	}
	return dirs
}

// holds is false for the top folder, which every repository has.
func (c *checkout) holds(relative string) bool {
	return within("/", relative) != "/" && slices.ContainsFunc(c.roots(), func(dir string) bool { return exists(within(dir, relative)) })
}

// rootFor returns the checkout's top folder, given a path that it should hold.
func (c *checkout) rootFor(relative string) string {
	roots := c.roots()
	if !c.holds(relative) {
		c.assumed = roots[0]
		return roots[0]
	}
	c.root = roots[slices.IndexFunc(roots, func(dir string) bool { return exists(within(dir, relative)) })]
	return c.root
}

// bootstrapRoot is rootFor for Flux's own source. An artifact may have been pushed from any folder between the top and start.
func (c *checkout) bootstrapRoot(kind, relative string) string {
	root := c.rootFor(relative)
	if kind == "GitRepository" {
		return root
	}
	if c.pushed != "" || within("/", relative) == "/" {
		return cmp.Or(c.pushed, root)
	}
	for _, dir := range slices.Backward(ancestors(c.start)) {
		if download.IsIn(root, dir) && exists(within(dir, relative)) {
			if c.pushed = dir; dir != root {
				c.note(fmt.Sprintf("the %s %s is taken to be made of %s, which holds %s", kind, bootstrapName, manifest.Shown(dir), relative))
			}
			return dir
		}
	}
	return root
}

// confine keeps all reading to a source's folder, as Flux and Argo CD do. It leaves a chart's archive, which has none, as it is.
func (r *resolver) confine(ctx context.Context, root string) context.Context {
	if root == "" {
		return ctx
	}
	return download.Confine(ctx, append([]string{root}, r.linked[root]...)...)
}

// existing is within for a path that must be there.
func existing(ctx context.Context, root, relative string) (string, error) {
	full := within(root, relative)
	if err := download.Allowed(ctx).Check(full); err != nil {
		return "", err
	}
	if !exists(full) {
		return "", fmt.Errorf("the path %s is not in its source", relative)
	}
	return manifest.Shown(full), nil
}

var submodulePath = regexp.MustCompile(`(?m)^\s*path\s*=\s*(.*\S)`)

// listSubmodules lists those in a folder that are not checked out, since they would pass for folders without manifests.
func (r *resolver) listSubmodules(ctx context.Context, unit *Unit, root, relative string, recurse bool) {
	modules, _ := manifest.Bytes(ctx, filepath.Join(root, ".gitmodules")) // Most repositories have none.
	for _, match := range submodulePath.FindAllStringSubmatch(string(modules), -1) {
		dir, module := within(root, relative), within(root, match[1])
		if entries, _ := os.ReadDir(module); len(entries) == 0 && (module == dir || recurse && download.IsIn(dir, module)) {
			r.skip(unit.Title, unit.Source, skipf("the Git submodule %s is not checked out", match[1]))
		}
	}
}

// mayBe reports whether a URL has the name of one of the remotes.
func (c *checkout) mayBe(url string) bool {
	return slices.ContainsFunc(c.urls, func(own string) bool { return path.Base(own) == path.Base(canonical(url)) })
}

// repository returns the checkout's top folder if a URL means it, and else fetches that.
func (r *resolver) repository(ctx context.Context, url, revision, relative string) (string, error) {
	sources := download.From(ctx)
	isOwn := slices.Contains(r.checkout.urls, canonical(url)) || sources.Locate(url) == url && r.checkout.is(url, relative)
	elsewhere := !slices.Contains([]string{"", "HEAD", "main", "master", r.checkout.branch}, strings.TrimPrefix(revision, "refs/heads/"))
	switch {
	case isOwn && (!elsewhere || exists(within(r.checkout.rootFor(relative), relative))):
		return r.checkout.rootFor(relative), nil
	case !isOwn && r.waiting == forAll && len(r.checkout.urls) == 0 && sources.Locate(url) == url:
		return "", errLater
	}
	r.usersOwn = false
	root, err := sources.Git(ctx, url, revision)
	if err == nil && !exists(within(root, relative)) {
		return "", skipf("%s has no path %s", url, relative)
	}
	return root, err
}
