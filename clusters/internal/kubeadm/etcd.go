package kubeadm

import (
	"fmt"

	"golang.org/x/mod/semver"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

// CheckEtcd says why an etcd would exit on the flags that a release's kubeadm
// gives it. Only 1.34 and 1.35 choose their flags by etcd's version.
func CheckEtcd(v skew.Version, etcdVersion string) error {
	switch {
	case v.Minor >= 36 && semver.Compare("v"+etcdVersion, "v3.6.0") < 0:
		return fmt.Errorf("kubeadm %s needs etcd 3.6 or later, not %s", v, etcdVersion)
	case v.Minor <= 33 && semver.Compare("v"+etcdVersion, "v3.7.0") >= 0:
		return fmt.Errorf("kubeadm %s needs etcd 3.6 or earlier, not %s", v, etcdVersion)
	}
	return nil
}
