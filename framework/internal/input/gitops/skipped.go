package gitops

import (
	"errors"
	"fmt"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// Skipped is something that would be applied, and is not.
type Skipped struct {
	Subject, Source, Reason string
	// Cause is zero if the user has excluded it, by suspending it or by sending it to another cluster.
	Cause refusal.Cause
	// IsObject says that it is one object, and not something that asks for more.
	IsObject bool
}

// IsExcluded reports whether it is not meant for this cluster.
func (s Skipped) IsExcluded() bool { return s.Cause.ID == "" }

func (s Skipped) String() string { return fmt.Sprintf("%s (%s): %s", s.Subject, s.Source, s.Reason) }

// unresolved is the reason for which something is skipped.
type unresolved struct {
	cause refusal.Cause
	text  string
}

func (u unresolved) Error() string { return u.text }

// skipf is for what skewwalk cannot follow.
func skipf(format string, args ...any) error {
	text := download.Redact(fmt.Sprintf(format, args...))
	return unresolved{refusal.Named(refusal.Unsupported, text).Saying(text), text}
}

// lacks is for a host, a repository or an object that cannot be read. format has a place for its name.
func lacks(reason refusal.Reason, name, format string) error {
	name = download.Redact(name)
	text := fmt.Sprintf(format, name)
	return unresolved{refusal.About(reason, name).Saying(text), text}
}

func excludedf(format string, args ...any) error {
	return unresolved{text: fmt.Sprintf(format, args...)}
}

func isUnresolved(err error) bool {
	return errors.As(err, new(unresolved)) || errors.Is(err, manifest.ErrNeedsPlugin) || errors.Is(err, download.ErrOutside) ||
		errors.As(err, new(download.Error))
}

// notFetched has one cause for a host that cannot be reached, and else one for the source.
func notFetched(failed download.Error) unresolved {
	cause := refusal.About(refusal.OtherRepository, failed.URL)
	if errors.Is(failed, download.ErrUnreachable) {
		cause = refusal.About(refusal.UnknownHost, download.Host(failed.URL))
	}
	cause.Message, cause.Remedy = fmt.Sprintf("it needs %s, which cannot be fetched: %v", failed.URL, failed.Err), failed.Remedy()
	return unresolved{cause, cause.Message}
}

// NotFetched describes a resource that a kustomization takes from a host that does not answer.
func NotFetched(file, url string, failed download.Error) Skipped {
	reason := notFetched(failed)
	return Skipped{Subject: url, Source: file, Reason: reason.text, Cause: reason.cause}
}

func (r *resolver) skip(subject, source string, reason error) {
	r.list(Skipped{Subject: subject, Source: source}, reason)
}

func (r *resolver) skipObject(o manifest.Object, reason error) {
	r.list(Skipped{Subject: o.String(), Source: o.Source, IsObject: true}, reason)
}

func (r *resolver) list(skipped Skipped, reason error) {
	if failed, is := errors.AsType[download.Error](reason); is {
		reason = notFetched(failed)
	} else if errors.Is(reason, download.ErrOutside) {
		reason = skipf("%v", reason)
	}
	known, is := errors.AsType[unresolved](reason)
	if skipped.Reason, skipped.Cause = download.Redact(reason.Error()), known.cause; !is {
		skipped.Cause = refusal.Named(refusal.Unsupported, "a plugin").Saying(skipped.Reason)
	}
	if !r.listed[skipped] {
		r.listed[skipped], r.Skipped = true, append(r.Skipped, skipped)
	}
}
