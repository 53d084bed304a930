package kind

import (
	"context"
	"time"

	"github.com/skewwalk/skewwalk/clusters/internal/kubeadm"
)

const touchInterval = 300 * time.Millisecond

// touchScript changes an annotation in each manifest whose pod has no sandbox
// yet. The kubelet ignores a file whose name starts with a dot.
const touchScript = `cd /etc/kubernetes/manifests
for manifest in kube-*.yaml; do
	[[ $(<"$manifest") =~ uid:\ ([0-9a-f-]+) ]] || continue
	compgen -G "/var/log/pods/*_${BASH_REMATCH[1]}" >/dev/null && continue
	sed "s|\(` + kubeadm.TouchAnnotation + `:\).*|\1 \"$RANDOM\"|" "$manifest" >.nudged
	mv .nudged "$manifest"
done`

// touchStaticPods hurries waiting static pods until the returned function is
// called. The kubelet holds a new pod back while its predecessor stops, and then
// looks at it again only after 10 to 15 s, or when its manifest changes.
func (n *node) touchStaticPods(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(touchInterval); ctx.Err() == nil; <-ticks {
			_ = n.do(ctx, touchScript) // Without it the pod starts all the same.
		}
	}()
	return cancel
}
