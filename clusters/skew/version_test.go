package skew_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]skew.Version{
		"v1.34.3": {Minor: 34, Patch: 3}, "1.30": {Minor: 30, Patch: skew.AnyPatch}, "1.35.0-rc.1": {Minor: 35, Pre: "rc.1"},
		"": {}, "1": {}, "2.0.0": {}, "1.034": {}, "1.34.": {}, "1.34-rc.1": {}, "1.34.3\n": {}, "1.35.0-rc.01": {}, "1.0.0": {}, "latest": {},
	} {
		if got, err := skew.Parse(text); got != want || (err != nil) != want.IsZero() {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestParseReportedDropsAVendorsSuffix(t *testing.T) {
	for text, want := range map[string]string{"v1.33.4-eks-1a2b": "1.33.4", "v1.33.4+k3s1": "1.33.4", "v1.35.0-rc.1.7+abc": "1.35.0-rc.1"} {
		if got, err := skew.ParseReported(text); err != nil || got.String() != want {
			t.Errorf("ParseReported(%q) = %v, %v", text, got, err)
		}
	}
}

func TestCompare(t *testing.T) {
	rising := strings.Fields("1.9.1 1.33 1.34.0-alpha.2 1.34.0-rc.2 1.34.0-rc.10 1.34.0 1.34.2 1.34.10")
	for i, a := range rising {
		for k, b := range rising {
			if got := skew.MustParse(a).Compare(skew.MustParse(b)); got != cmp.Compare(i, k) {
				t.Errorf("%s compared with %s is %d", a, b, got)
			}
		}
	}
	if skew.MustParse("1.34").Compare(skew.MustParse("1.34.3")) != 0 {
		t.Error("a minor differs from its own release")
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1.34", "v1.34.3", "1.35.0-rc.1", "1.0.0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := skew.Parse(text)
		if err != nil {
			return
		}
		if written, _ := v.MarshalText(); string(written) != strings.TrimPrefix(text, "v") {
			t.Errorf("%q is written back as %q", text, written)
		}
	})
}

func FuzzParsePin(f *testing.F) {
	for _, seed := range []string{"kubelet=1.31.4", "worker-2/kubelet=v1.32", "/kubelet=1.30", "etcd=1.30", "kubelet"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pin, err := skew.ParsePin(text)
		if err != nil {
			return
		}
		if again, err := skew.ParsePin(pin.String()); err != nil || again != pin {
			t.Errorf("%q is written back as %q, which reads as %v, %v", text, pin, again, err)
		}
	})
}
