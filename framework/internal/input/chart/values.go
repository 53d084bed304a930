package chart

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
)

// Values is what the user sets over a chart's own values. No error quotes one.
type Values map[string]any

// Merge lays other values over these, as a later --values does.
func (v *Values) Merge(other map[string]any) { *v = loader.MergeMaps(*v, other) }

// MergeFile merges a file or a URL.
func (v *Values) MergeFile(ctx context.Context, where string) error {
	data, err := manifest.Bytes(ctx, where)
	if err != nil {
		return err
	}
	return v.MergeText(download.Redact(where), data)
}

// MergeText merges YAML, which messages call name.
func (v *Values) MergeText(name string, data []byte) error {
	text, err := manifest.CheckedText(name, data)
	if err != nil {
		return err
	}
	values, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return fmt.Errorf("%s: values must be a mapping of KEY: VALUE", name)
	}
	v.Merge(values)
	return nil
}

// Set is Helm's --set.
func (v *Values) Set(assignments string) error { return v.set(strvals.ParseInto, assignments) }

// SetString is Helm's --set-string.
func (v *Values) SetString(assignments string) error {
	return v.set(strvals.ParseIntoString, assignments)
}

// SetLiteral is Helm's --set-literal.
func (v *Values) SetLiteral(assignment string) error {
	return v.set(strvals.ParseLiteralInto, assignment)
}

func (v *Values) set(parse func(string, map[string]any) error, assignments string) error {
	if *v == nil {
		*v = Values{}
	}
	if parse(assignments, *v) != nil {
		key, _, _ := strings.Cut(assignments, "=")
		return fmt.Errorf(`%q cannot be set: write KEY=VALUE, and a comma in a value as \,`, key)
	}
	return nil
}
