package gitops

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/refusal"
)

// reference names another object, by default in the same namespace.
type reference struct {
	Kind, Name, Namespace string
	Optional              bool
}

func (ref reference) identity(group string, from manifest.Object) manifest.Identity {
	kind := schema.GroupKind{Group: group, Kind: ref.Kind}
	return manifest.Identity{Kind: kind, Namespace: cmp.Or(ref.Namespace, from.Identity().Namespace), Name: ref.Name}
}

// specOf reads the fields that we use. Go's names match them, since JSON is read without regard to case.
func specOf[T any](o manifest.Object) (T, error) {
	var spec T
	data, err := json.Marshal(o.Object["spec"])
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	wrong, isWrong := errors.AsType[*json.UnmarshalTypeError](err)
	if isWrong {
		kind, _, _ := strings.Cut(wrong.Value, " ") // The rest is the value.
		return spec, fmt.Errorf("spec.%s cannot be a %s", strings.ToLower(wrong.Field), kind)
	}
	return spec, err
}

func text(o manifest.Object, path ...string) string {
	if o.Unstructured == nil {
		return ""
	}
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func dependenciesOf(o manifest.Object) []manifest.Identity {
	spec, _ := specOf[struct{ DependsOn []reference }](o) // Resolving it reports a wrong type.
	var ids []manifest.Identity
	for _, ref := range spec.DependsOn {
		ref.Kind = o.GetKind()
		ids = append(ids, ref.identity(o.Identity().Kind.Group, o))
	}
	return ids
}

// find returns an object of the checkout, errLater, or the reason to skip what needs it.
func (r *resolver) find(id manifest.Identity) (manifest.Object, error) {
	object, found := r.known[id]
	switch {
	case found:
		return object, nil
	case r.encrypted[id] == nil && r.mayStillCome(id):
		return object, errLater
	}
	r.missed[id] = true
	return object, lacks(refusal.Unreadable, fmt.Sprintf("%s %s/%s", id.Kind.Kind, id.Namespace, id.Name),
		"it needs the %s, which is encrypted or not in this checkout")
}

func (r *resolver) mayStillCome(id manifest.Identity) bool {
	return r.waiting == forAll || r.waiting == forLate && r.late[id]
}

func (r *resolver) knows(id manifest.Identity) bool {
	if _, found := r.known[id]; found || id.Kind.Kind != "ExternalArtifact" {
		return found
	}
	_, found := r.generatorOf(id)
	return found
}

// dataOf returns a ConfigMap's or a Secret's entries.
func dataOf(o manifest.Object) map[string]string {
	entries := map[string]string{}
	data, _, _ := unstructured.NestedStringMap(o.Object, "data")
	for key, value := range data {
		decoded, err := base64.StdEncoding.DecodeString(value)
		if err == nil && o.GetKind() == "Secret" {
			value = string(decoded)
		}
		entries[key] = value
	}
	plain, _, _ := unstructured.NestedStringMap(o.Object, "stringData")
	maps.Copy(entries, plain)
	return entries
}

// encrypted also knows a Secret that kustomize has generated from an encrypted file.
func encrypted(o manifest.Object) bool {
	if o.GetKind() == "Secret" {
		for _, value := range dataOf(o) {
			if strings.Contains(value, "ENC[AES256_GCM,") {
				return true
			}
		}
	}
	return o.Object["sops"] != nil
}

// withPlaceholders makes an encrypted Secret one that can be installed, if only its values are encrypted.
func withPlaceholders(o manifest.Object) bool {
	if o.GetKind() != "Secret" || strings.Contains(fmt.Sprint(o.Object["metadata"], o.Object["type"]), "ENC[") {
		return false
	}
	data := map[string]any{}
	for key := range dataOf(o) {
		if !strings.HasPrefix(key, "sops_") {
			data[key] = base64.StdEncoding.EncodeToString([]byte("{}")) // Two types must hold JSON.
		}
	}
	delete(o.Object, "sops")
	delete(o.Object, "stringData")
	o.Object["data"] = data
	return true
}
