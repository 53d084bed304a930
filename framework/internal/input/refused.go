package input

import (
	"cmp"
	"context"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

func (r *entryReader) readRefused(ctx context.Context) error {
	for _, path := range r.Plan.Refuse {
		found, err := r.readFiles(ctx, path)
		if err != nil {
			return err
		}
		r.Refused = append(r.Refused, found...)
	}
	if err := checkNamespace(r.Refused, r.Plan.Namespace); err != nil {
		return err
	}
	for _, object := range r.Refused {
		object.SetNamespace(cmp.Or(object.GetNamespace(), r.Plan.Namespace))
	}
	r.names.Assign(r.Refused)
	return manifest.CheckDuplicates(r.Refused)
}
