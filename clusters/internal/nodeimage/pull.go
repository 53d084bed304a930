package nodeimage

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/skewwalk/skewwalk/clusters/internal/engine"
	"github.com/skewwalk/skewwalk/internal/await"
)

// guessTimeout keeps a network that drops packets from holding a run for minutes.
const guessTimeout = 20 * time.Second

// downloading matches what Docker and Podman print once a registry has sent a manifest.
var downloading = regexp.MustCompile(`Pulling from|Pulling fs layer|Getting image source signatures|Copying blob`)

// pull leaves it to the engine, which alone knows its proxy, mirrors and logins.
func (r Request) pull(ctx context.Context, image string, say Progress) error {
	if r.Engine.HasImage(ctx, image) {
		return nil
	}
	return r.pullIfAnswered(ctx, ctx, image, say)
}

// pullIfAnswered gives up if answered ends before the download has begun.
func (r Request) pullIfAnswered(ctx, answered context.Context, image string, say Progress) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	keepWaiting := context.AfterFunc(answered, func() { cancel(context.Cause(answered)) })
	defer keepWaiting()
	begin := sync.OnceFunc(func() {
		keepWaiting()
		say("pulling %s, once: a node image is about 400 MB to download and 1 GB in the engine", image)
	})
	defer await.Remind(say.text, "pulling "+image)()
	err := r.Engine.Follow(ctx, func(line string) {
		if downloading.MatchString(line) {
			begin()
		}
	}, "pull", image)
	if err != nil {
		return fmt.Errorf("%s does not have %s and cannot pull it (%s)", r.Engine, image, engine.Reason(err))
	}
	return nil
}
