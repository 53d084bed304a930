package download

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"github.com/skewwalk/skewwalk/internal/await"
	"github.com/skewwalk/skewwalk/internal/process"
	"github.com/skewwalk/skewwalk/internal/textutil"
)

var (
	commitID = regexp.MustCompile(`^[0-9a-f]{40}$`)
	hasUser  = regexp.MustCompile(`^https?://[^/]*@`)
	// Git has one exit status for every failure.
	noHost       = regexp.MustCompile(`(?i)could not resolve|failed to connect|couldn't connect|connection (refused|timed out)|tunnel failed|unreachable`)
	errNoGitHost = fmt.Errorf("%w", ErrUnreachable)
)

// Git returns a folder with the files of a revision: a branch, a tag, a commit, a range of versions, or "" for the default branch.
// It uses the user's own git, and so their credentials for that host.
func (s *Sources) Git(ctx context.Context, url, revision string) (string, error) {
	place := s.Locate(url)
	var dir string
	var err error
	switch {
	case !IsRemote(place) && place != url:
		dir, err = s.gitInFolder(ctx, place, revision)
	case !IsRemote(place) || strings.HasPrefix(place, "file:"):
		err = Error{Redact(url), errors.New("it is not the URL of a repository on a server")}
	default:
		dir, err = s.checkOut(ctx, place, revision)
	}
	if err != nil {
		return "", Asked(url, err)
	}
	return realPath(dir), nil
}

// gitInFolder takes a folder's files as they are, unless it is bare or has the very tag or commit.
func (s *Sources) gitInFolder(ctx context.Context, dir, revision string) (string, error) {
	if _, err := os.Stat(dir); err != nil {
		dir = strings.TrimSuffix(dir, ".git")
	}
	if err := RootsOf(s.FolderOf(dir)).Check(dir); err != nil {
		return "", Error{dir, err}
	}
	_, notBare := os.Stat(filepath.Join(dir, "objects"))
	if _, noGit := os.Stat(filepath.Join(dir, ".git")); notBare == nil || noGit == nil && revision != "" && revision != "HEAD" {
		head, _ := os.ReadFile(filepath.Join(dir, ".git", "HEAD"))
		if !strings.HasSuffix(strings.TrimSpace(string(head)), "/"+revision) {
			if files, err := s.checkOut(ctx, dir, revision); err == nil || notBare == nil {
				return files, err
			}
		}
	}
	if _, err := os.Stat(dir); err != nil {
		return "", Error{dir, err}
	}
	return dir, nil
}

func (s *Sources) checkOut(ctx context.Context, url, revision string) (string, error) {
	if s.CacheDir == "" {
		return "", Error{Redact(url), errors.New("there is no cache to fetch it into")}
	}
	commit, ref := revision, revision
	if !commitID.MatchString(revision) {
		refs, err := s.Fetch(url, "refs", ForOffline, func() ([]byte, error) {
			return git(ctx, url, "ls-remote", "--", url, "HEAD", "refs/heads/*", "refs/tags/*")
		})
		if err != nil {
			return "", err
		}
		if commit, ref = chooseRef(string(refs), revision); commit == "" {
			return "", Error{Redact(url), fmt.Errorf("it has no branch or tag for %q", revision)}
		}
	}
	dir := s.cachePath("git", bare(url)+" "+commit)
	once, _ := s.once.LoadOrStore(dir, sync.OnceValue(func() error {
		if _, err := os.Stat(dir); err == nil {
			return nil
		}
		_, err := s.fetchNow(url, func() ([]byte, error) { return nil, fetchCommit(ctx, url, ref, dir) })
		return err
	}))
	return dir, once.(func() error)()
}

func chooseRef(listing, revision string) (commit, ref string) {
	commits, highest := map[string]string{}, (*semver.Version)(nil)
	wanted, notRange := semver.NewConstraint(revision)
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		commits[name] = id
		v, err := semver.NewVersion(strings.TrimPrefix(name, "refs/tags/"))
		if err == nil && notRange == nil && wanted.Check(v) && (highest == nil || v.GreaterThan(highest)) {
			highest, ref = v, name
		}
	}
	for _, name := range []string{cmp.Or(revision, "HEAD"), "refs/heads/" + revision, "refs/tags/" + revision, ref} {
		if commits[name] != "" {
			return commits[name], name
		}
	}
	return "", ""
}

// fetchCommit keeps only the files, so that the cache holds no URL, and puts them in place once they are whole.
func fetchCommit(ctx context.Context, url, ref, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "fetching")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	files, objects := filepath.Join(work, "files"), "--git-dir="+filepath.Join(work, "git")
	err = os.Mkdir(files, 0o700)
	for _, args := range [][]string{
		{objects, "init", "--quiet", "--bare", "--template="},
		{objects, "fetch", "--quiet", "--depth=1", "--no-tags", "--", url, ref},
		{objects, "--work-tree=" + files, "-c", "core.hooksPath=/dev/null", "checkout", "--quiet", "--force", "FETCH_HEAD"},
	} {
		if err == nil {
			_, err = git(ctx, url, args...)
		}
	}
	if err = cmp.Or(err, removeLinksOut(files)); err != nil {
		return err
	}
	if err := os.Rename(files, dir); !errors.Is(err, fs.ErrExist) { // Another run may have been quicker.
		return err
	}
	return nil
}

func removeLinksOut(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		if _, err := root.Stat(path); err != nil {
			return root.Remove(path)
		}
		return nil
	})
}

func git(ctx context.Context, url string, args ...string) ([]byte, error) {
	ctx, cancel := await.Limit(ctx, Timeout)
	defer cancel()
	protocols := "https:http:ssh:git"
	if !IsRemote(url) {
		protocols = "file"
	}
	var out, said bytes.Buffer
	env := []string{
		"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=force", "SSH_ASKPASS=false", "GIT_ALLOW_PROTOCOL=" + protocols, "GIT_LFS_SKIP_SMUDGE=1", "LC_ALL=C",
	}
	if hasUser.MatchString(url) { // Git would send the URL's credentials to whichever host it is redirected to.
		args = append([]string{"-c", "http.followRedirects=false"}, args...)
	}
	// Inside a hook of Git's, these name the user's own repository.
	args = append([]string{"-u", "GIT_INDEX_FILE", "-u", "GIT_WORK_TREE", "-u", "GIT_DIR", "git"}, args...)
	err := process.Run(ctx, process.Spec{Path: "env", Args: args, Env: env, Output: &out, Errors: &said})
	reason, _, _ := strings.Cut(strings.TrimSpace(said.String()), "\n")
	switch {
	case err == nil:
		return out.Bytes(), nil
	case ctx.Err() != nil || noHost.MatchString(said.String()):
		return nil, fmt.Errorf("%w: %s", errNoGitHost, textutil.Shorten(cmp.Or(reason, err.Error()), 300))
	}
	return nil, fmt.Errorf("git: %s: %w", textutil.Shorten(reason, 300), err)
}
