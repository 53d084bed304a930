package release

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

const (
	// stallLimit ends a download from which nothing has arrived for so long.
	stallLimit       = 30 * time.Second
	downloadInterval = 5 * time.Second
)

// official downloads from dl.k8s.io, or from a mirror with the same layout.
type official struct{ base string }

func newOfficial() official {
	return official{strings.TrimSuffix(cmp.Or(os.Getenv("SKEWWALK_RELEASE_URL"), "https://dl.k8s.io/release"), "/")}
}

func (official) name() string  { return "official" }
func (official) usable() error { return nil }

// list counts up to the newest patch, since the site has no index.
func (o official) list(ctx context.Context, minor skew.Version, p Platform) ([]skew.Version, error) {
	if p.OS != "linux" {
		return nil, fmt.Errorf("there are no official server binaries for %s", p.OS)
	}
	if minor == anyMinor {
		return o.newestTwo(ctx)
	}
	newest, err := o.stable(ctx, fmt.Sprintf("stable-%s.txt", minor.Series()))
	if err != nil {
		return nil, err
	}
	var found []skew.Version
	for patch := 0; patch <= newest.Patch; patch++ {
		found = append(found, skew.Version{Minor: newest.Minor, Patch: patch})
	}
	return found, nil
}

func (o official) stable(ctx context.Context, file string) (skew.Version, error) {
	text, err := o.text(ctx, o.base+"/"+file)
	if err != nil {
		return skew.Version{}, err
	}
	return skew.Parse(text)
}

func (o official) fetch(ctx context.Context, r Request, dir string, say Progress) error {
	for n, program := range r.Programs {
		url := fmt.Sprintf("%s/%s/bin/%s/%s/%s", o.base, r.Version.Tag(), r.Platform.OS, r.Platform.Arch, program)
		want, err := o.text(ctx, url+".sha256")
		if err != nil {
			return err
		}
		if n == 0 {
			say(fmt.Sprintf("downloading Kubernetes %s, once: %s", r.Version, r.cost()))
		}
		file, err := os.OpenFile(filepath.Join(dir, program), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
		if err != nil {
			return err
		}
		sum := sha256.New()
		var shown time.Time
		err = download(ctx, url, io.MultiWriter(file, sum), func(done, total int64) {
			if time.Since(shown) >= downloadInterval {
				shown = time.Now()
				say(fmt.Sprintf("downloading %s %s (%d of %d): %s", program, r.Version, n+1, len(r.Programs), megabytes(done, total)))
			}
		})
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		if got := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, want) {
			return fmt.Errorf("%s has the SHA-256 checksum %s, but %s is published", url, got, want)
		}
	}
	return nil
}

// text returns the first word of a small file.
func (official) text(ctx context.Context, url string) (string, error) {
	var body strings.Builder
	if err := download(ctx, url, &body, func(_, _ int64) {}); err != nil {
		return "", err
	}
	words := strings.Fields(body.String())
	if len(words) == 0 || len(words[0]) > 2*sha256.Size {
		return "", fmt.Errorf("%s holds neither a version nor a checksum", url)
	}
	return words[0], nil
}

func download(ctx context.Context, url string, to io.Writer, progress func(done, total int64)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("nothing arrived for %s", stallLimit)) })
	defer stalled.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	for done := int64(0); ; {
		progress(done, response.ContentLength)
		n, err := io.CopyN(to, response.Body, 64<<10)
		stalled.Reset(stallLimit)
		done += n
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("downloading %s: %w", url, err)
		}
	}
}

func megabytes(done, total int64) string {
	if total < 0 { // The server has not said.
		return fmt.Sprintf("%d MB", done/1e6)
	}
	return fmt.Sprintf("%d of %d MB", done/1e6, total/1e6)
}
