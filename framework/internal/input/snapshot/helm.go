package snapshot

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/internal/kube"
)

// maxReleaseSize bounds a Helm release once it is unpacked.
const maxReleaseSize = 64 << 20

// HelmRelease is what is kept of a deployed release's record.
type HelmRelease struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     string `json:"chart"`
	Version   string `json:"version"`
	// Set holds, as for --set, the values that cannot be credentials: switches, small numbers and the objects' names.
	Set []string `json:"set,omitempty"`
}

// Owns reports whether Helm has marked an object as this release's.
func (r HelmRelease) Owns(o manifest.Object) bool {
	return o.GetAnnotations()["meta.helm.sh/release-name"] == r.Name && o.GetAnnotations()["meta.helm.sh/release-namespace"] == r.Namespace
}

type helmRecord struct {
	Manifest string
	Chart    struct {
		Metadata struct{ Name, Version string }
	}
	Config map[string]any
}

func (t *taker) learnRelease(u *unstructured.Unstructured) {
	if u.GetLabels()["status"] != "deployed" {
		return
	}
	name := u.GetLabels()["name"]
	record, err := unpackRecord(u)
	var objects []manifest.Object
	for _, document := range releaseutil.SplitManifests(record.Manifest) { // One bad document must not hide a Secret in another.
		decoded, decodeErr := manifest.Decode("the release", []byte(document))
		objects, err = append(objects, decoded...), cmp.Or(err, decodeErr)
	}
	if err != nil { // Its text could quote a value.
		t.lacks("the API versions in the Helm release "+u.GetNamespace()+"/"+name, errors.New("it cannot be decoded"))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if chart := record.Chart.Metadata; chart.Name != "" {
		t.index.HelmReleases = append(t.index.HelmReleases, HelmRelease{u.GetNamespace(), name, chart.Name, chart.Version, harmless("", record.Config)})
	}
	for _, object := range objects {
		t.Secrets.LearnSecret(object.Unstructured)
		// A manifest does not say whether its kind has a namespace.
		for _, namespace := range []string{cmp.Or(object.GetNamespace(), u.GetNamespace()), ""} {
			t.released[releasedAs(object, namespace)] = object.GetAPIVersion()
		}
	}
}

func unpackRecord(u *unstructured.Unstructured) (record helmRecord, _ error) {
	packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(kube.Text(u.Object, "data", "release")))
	if is(u, "", "Secret") {
		packed = base64.NewDecoder(base64.StdEncoding, packed)
	}
	unpacked, err := gzip.NewReader(packed)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, maxReleaseSize)).Decode(&record)
	}
	return record, err
}

var plainWord = regexp.MustCompile(`^[A-Za-z][\w-]*$`)

func harmless(prefix string, values map[string]any) (set []string) {
	const mostCount = 100
	for _, key := range slices.Sorted(maps.Keys(values)) {
		isKept := false
		switch value := values[key].(type) {
		case bool:
			isKept = true
		case float64:
			isKept = value >= 0 && value <= mostCount && value == float64(int(value))
		case string:
			isKept = (key == "nameOverride" || key == "fullnameOverride") && plainWord.MatchString(value)
		case map[string]any:
			if plainWord.MatchString(key) {
				set = append(set, harmless(prefix+key+".", value)...)
			}
		}
		if isKept && plainWord.MatchString(key) {
			set = append(set, fmt.Sprint(prefix, key, "=", values[key]))
		}
	}
	return set
}
