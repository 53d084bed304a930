// Package download fetches the inputs that the user named, within limits, and
// tells a source that cannot be reached from one that lacks what was asked for.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"
)

// Timeout bounds one download.
const Timeout = 2 * time.Minute

// ErrUnreachable is wrapped when the fault is the network's or the server's, and not the input's.
var ErrUnreachable = errors.New("the source cannot be reached")

// IsURL reports whether a path is to be downloaded.
func IsURL(path string) bool {
	return strings.HasPrefix(path, "https://") || strings.HasPrefix(path, "http://")
}

// Get returns what a URL holds, if that is at most limit bytes.
func Get(ctx context.Context, url string, limit int64, keeping Keeping) ([]byte, error) {
	sources := From(ctx)
	place := sources.Locate(url)
	if !IsRemote(place) {
		data, err := sources.ReadFile(place)
		return data, Asked(url, err)
	}
	data, err := sources.Fetch(place, place, keeping, func() ([]byte, error) { return get(ctx, place, limit) })
	if err != nil {
		return nil, Explain(fmt.Errorf("fetching %s: %w", url, Asked(url, err)))
	}
	return data, nil
}

// ReadFile returns a file in a mirror's folder.
func (s *Sources) ReadFile(path string) (data []byte, err error) {
	if err = RootsOf(s.FolderOf(path)).Check(path); err == nil {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, Error{path, err}
	}
	return data, nil
}

func get(ctx context.Context, address string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("it is not a valid URL")
	}
	data, err := Do(Client(http.DefaultTransport, limit), request)
	if failed, is := errors.AsType[*url.Error](err); is {
		return nil, failed.Err // The outer error repeats the URL.
	}
	return data, err
}

// Do returns the body of a request's answer, if that is a success.
func Do(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered: %s", response.Status)
	}
	return io.ReadAll(response.Body)
}

// Client returns a client whose responses fail once they pass limit bytes, and whose redirects take no credentials elsewhere.
func Client(transport http.RoundTripper, limit int64) *http.Client {
	return &http.Client{Timeout: Timeout, Transport: limited{transport, limit}, CheckRedirect: checkRedirect}
}

// checkRedirect is stricter than Go, which sends credentials on to other ports, to subdomains and without TLS.
func checkRedirect(next *http.Request, via []*http.Request) error {
	const most = 10
	if len(via) >= most {
		return fmt.Errorf("it redirects over %d times", most)
	}
	next.Header.Del("Referer") // It has the query.
	if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme && next.URL.Scheme != "https" {
		next.Header.Del("Authorization")
	}
	return nil
}

type limited struct {
	transport http.RoundTripper
	limit     int64
}

func (l limited) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, l.limit)
	}
	return response, err
}

var (
	// Helm's clients give a response's status only as text, and Go a proxy's refusal.
	serverFault = regexp.MustCompile(`(: |status code )(5\d\d|429|408)[ :]|tls: |: (unexpected )?EOF$|": (Forbidden|Proxy Auth|Bad Gateway)`)
	urlSecrets  = regexp.MustCompile(`(://)(?:[^/\s"]*|[^/\s":]*:\d*[^\d/\s"][^\s"]*)@|(://[^\s"?]*)\?[^\s"]*[^\s":]`)
)

// Redact takes the credentials and the query out of each URL in a text.
func Redact(text string) string {
	return urlSecrets.ReplaceAllString(urlSecrets.ReplaceAllString(text, "$1$2"), "$1$2")
}

type explained struct {
	text   string
	causes []error
}

func (e explained) Error() string   { return e.text }
func (e explained) Unwrap() []error { return e.causes }

// Explain redacts a download's error, and wraps ErrUnreachable where that applies.
func Explain(err error) error {
	out := explained{Redact(err.Error()), []error{err}}
	tooLarge, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isTooLarge:
		out.text = strings.Replace(out.text, tooLarge.Error(), fmt.Sprintf("its size is over the limit of %d MiB", tooLarge.Limit>>20), 1)
	case errors.As(err, new(*net.OpError)), errors.Is(err, context.DeadlineExceeded), UnknownHost(err), serverFault.MatchString(out.text):
		out.causes = append(out.causes, ErrUnreachable)
	}
	return out
}

// UnknownHost reports whether this machine could not look the source's host up.
func UnknownHost(err error) bool { return errors.As(err, new(*net.DNSError)) }
