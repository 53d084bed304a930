package versions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"
)

// narrowing is a way in which a schema may now refuse or drop what it took.
type narrowing struct{ path, how string }

func narrowings(path string, before, now *apiextensionsv1.JSONSchemaProps) (found []narrowing) {
	if before == nil || now == nil || path == "status" {
		return nil
	}
	add := func(when bool, path, how string) {
		if when {
			found = append(found, narrowing{cmp.Or(strings.TrimPrefix(path, "."), "the object"), how})
		}
	}
	lacksValue := func(value apiextensionsv1.JSON) bool {
		return !slices.ContainsFunc(now.Enum, func(kept apiextensionsv1.JSON) bool { return bytes.Equal(kept.Raw, value.Raw) })
	}
	isNewRule := func(rule apiextensionsv1.ValidationRule) bool {
		return !slices.ContainsFunc(before.XValidations, func(old apiextensionsv1.ValidationRule) bool { return old.Rule == rule.Rule })
	}
	add(now.Type != before.Type && now.Type != "" && (before.Type != "integer" || now.Type != "number"), path, "has another type")
	add(len(now.Enum) > 0 && (len(before.Enum) == 0 || slices.ContainsFunc(before.Enum, lacksValue)), path, "allows fewer values")
	add(now.Pattern != before.Pattern && now.Pattern != "", path, "has another pattern")
	add(now.Format != before.Format && now.Format != "" && (before.Format != "int32" || now.Format != "int64"), path, "has another format")
	add(before.Nullable && !now.Nullable, path, "may no longer be null")
	add(allowsFewerDuplicates(before, now), path, "may no longer hold duplicates")
	add(slices.ContainsFunc(combinations(now), func(text string) bool { return !slices.Contains(combinations(before), text) }), path, "has a new condition")
	add(slices.ContainsFunc(now.XValidations, isNewRule), path, "has a new rule")
	add(keepsUnknown(before) && !keepsUnknown(now), path, "no longer keeps unknown fields")
	add(hasLowerMaximum(before, now), path, "has a lower limit")
	add(hasHigherMinimum(before, now), path, "has a higher minimum")
	for _, name := range now.Required {
		wasOptional := !slices.Contains(before.Required, name) || before.Properties[name].Default != nil
		add(wasOptional && now.Properties[name].Default == nil, path+"."+name, "is now required")
	}
	for _, name := range slices.Sorted(maps.Keys(before.Properties)) {
		child, kept := now.Properties[name]
		if add(!kept && !keepsUnknown(now), path+"."+name, "is gone"); kept {
			found = append(found, narrowings(strings.TrimPrefix(path+"."+name, "."), new(before.Properties[name]), &child)...)
		}
	}
	if before.Items != nil && now.Items != nil {
		found = append(found, narrowings(path+"[]", before.Items.Schema, now.Items.Schema)...)
	}
	if before.AdditionalProperties != nil && now.AdditionalProperties != nil {
		found = append(found, narrowings(path+"[]", before.AdditionalProperties.Schema, now.AdditionalProperties.Schema)...)
	}
	return found
}

func keepsUnknown(s *apiextensionsv1.JSONSchemaProps) bool {
	return ptr.Deref(s.XPreserveUnknownFields, false) || s.AdditionalProperties != nil
}

// allowsFewerDuplicates is false for a further key, which tells more items apart.
func allowsFewerDuplicates(before, now *apiextensionsv1.JSONSchemaProps) bool {
	was, is := ptr.Deref(before.XListType, "atomic"), ptr.Deref(now.XListType, "atomic")
	if was == "map" && is == "map" {
		return slices.ContainsFunc(before.XListMapKeys, func(key string) bool { return !slices.Contains(now.XListMapKeys, key) })
	}
	return is != was && is != "atomic" && was != "map"
}

// combinations returns the conditions that are compared only as a whole. The anyOf of an int-or-string is its type.
func combinations(s *apiextensionsv1.JSONSchemaProps) (texts []string) {
	parts := []apiextensionsv1.JSONSchemaProps{{OneOf: s.OneOf}, {AllOf: s.AllOf}, {Not: s.Not}, {MultipleOf: s.MultipleOf}}
	if !s.XIntOrString {
		parts = append(parts, apiextensionsv1.JSONSchemaProps{AnyOf: s.AnyOf})
	}
	for _, part := range parts {
		if text, _ := json.Marshal(part); string(text) != "{}" { // It has come from JSON.
			texts = append(texts, string(text))
		}
	}
	return texts
}

func hasLowerMaximum(before, now *apiextensionsv1.JSONSchemaProps) bool {
	excludes := now.ExclusiveMaximum && !before.ExclusiveMaximum && ptr.Equal(before.Maximum, now.Maximum)
	return excludes || falls(before.Maximum, now.Maximum) ||
		falls(before.MaxLength, now.MaxLength) || falls(before.MaxItems, now.MaxItems) || falls(before.MaxProperties, now.MaxProperties)
}

func hasHigherMinimum(before, now *apiextensionsv1.JSONSchemaProps) bool {
	excludes := now.ExclusiveMinimum && !before.ExclusiveMinimum && ptr.Equal(before.Minimum, now.Minimum)
	rises := func(before, now *int64) bool { return ptr.Deref(now, 0) > ptr.Deref(before, 0) }
	return excludes || now.Minimum != nil && (before.Minimum == nil || *now.Minimum > *before.Minimum) ||
		rises(before.MinLength, now.MinLength) || rises(before.MinItems, now.MinItems) || rises(before.MinProperties, now.MinProperties)
}

func falls[T int64 | float64](before, now *T) bool {
	return now != nil && (before == nil || *now < *before)
}
