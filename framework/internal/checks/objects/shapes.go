package objects

import (
	"context"

	"github.com/skewwalk/skewwalk/framework/internal/checks/copies"
	"github.com/skewwalk/skewwalk/framework/internal/install"
)

// shapesFrom is the number of workloads below which each gets a copy of its own.
const shapesFrom = 20

// findShapes finds the workloads for which one copy can stand. That holds only where no image
// runs, and where no admission rule could treat a controller's request unlike our dry run.
func (s suite) findShapes(ctx context.Context, workloads []int) {
	possible := len(workloads) >= shapesFrom && !s.Status.RealNodes && !s.Server.HasAdmissionRules(ctx)
	install.Each(ctx, workloads, func(_, n int) {
		o := s.Objects[n]
		o.Shape = ""
		if !possible || o.Group != "apps" || s.looked[n] == nil {
			return
		}
		c := copies.Of(o, s.looked[n], s.Status.RunID)
		_, admitted, err := copies.Create(ctx, s.Server, c.BarePod(), install.DryRun)
		if err == nil { // Otherwise its own copy shows why.
			o.Shape = c.Shape(admitted)
		}
	})
}
