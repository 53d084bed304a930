package kind

import (
	"context"
	"time"

	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
)

const nudgeInterval = 300 * time.Millisecond

// nudgeScript changes an annotation in each manifest whose pod has no sandbox
// yet. The kubelet ignores a file whose name starts with a dot.
const nudgeScript = `cd /etc/kubernetes/manifests
for manifest in kube-*.yaml; do
	[[ $(<"$manifest") =~ uid:\ ([0-9a-f-]+) ]] || continue
	compgen -G "/var/log/pods/*_${BASH_REMATCH[1]}" >/dev/null && continue
	sed "s|\(` + kubeadm.NudgeAnnotation + `:\).*|\1 \"$RANDOM\"|" "$manifest" >.nudged
	mv .nudged "$manifest"
done`

// nudgeStaticPods hurries waiting static pods until the returned function is
// called. The kubelet holds a new pod back while its predecessor stops, and then
// looks at it again only after 10 to 15 s, or when its manifest changes.
func (n *node) nudgeStaticPods(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(nudgeInterval); ctx.Err() == nil; <-ticks {
			_ = n.do(ctx, nudgeScript) // Without it the pod starts all the same.
		}
	}()
	return cancel
}
