package kind

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/yaml"

	"github.com/skewwalk/skewwalk/clusters/skew"
)

const apiServerPort = 6443

// kubeletSettings keep a component's whole log in one file, and make the
// kubelet try a pod again soon after the API server was away.
const kubeletSettings = `kind: KubeletConfiguration
containerLogMaxSize: 1Gi
syncFrequency: 10s
`

// patchedConfig returns the kind configuration that the user's patches describe.
func patchedConfig(topology skew.Topology, patches []string) (*v1alpha4.Cluster, error) {
	config := &v1alpha4.Cluster{
		TypeMeta: v1alpha4.TypeMeta{Kind: "Cluster", APIVersion: "kind.x-k8s.io/v1alpha4"},
		Nodes: slices.Concat(
			slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}, topology.ControlPlanes),
			slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.WorkerRole}}, topology.Workers)),
	}
	for n, patch := range patches {
		var err error
		if config, err = applyPatch(config, patch); err != nil {
			return nil, fmt.Errorf("kind patch %d: %w", n+1, err)
		}
	}
	v1alpha4.SetDefaultsCluster(config)
	return config, nil
}

func applyPatch(config *v1alpha4.Cluster, patch string) (*v1alpha4.Cluster, error) {
	patchJSON, err := yaml.YAMLToJSONStrict([]byte(patch))
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(patchJSON, []byte("{")) {
		return nil, errors.New("it must be a mapping of the fields of kind's Cluster")
	}
	before, err := yamlv3.Marshal(config)
	if err != nil {
		return nil, err
	}
	if before, err = yaml.YAMLToJSON(before); err != nil {
		return nil, err
	}
	after, err := jsonpatch.MergePatch(before, patchJSON)
	if err != nil {
		return nil, err
	}
	patched := &v1alpha4.Cluster{}
	decoder := yamlv3.NewDecoder(bytes.NewReader(after))
	decoder.KnownFields(true)
	if err := decoder.Decode(patched); err != nil {
		return nil, err
	}
	return patched, checkSupported(patched)
}

func checkSupported(config *v1alpha4.Cluster) error {
	if family := config.Networking.IPFamily; family != "" && family != v1alpha4.IPv4Family {
		return fmt.Errorf("networking.ipFamily is %q, but only ipv4 is supported", family)
	}
	for _, node := range config.Nodes {
		if node.Image != "" {
			return errors.New("a node cannot have an image of its own: use --node-image, and --pin for its version")
		}
		if !slices.Contains([]v1alpha4.NodeRole{"", v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole}, node.Role) {
			return fmt.Errorf("unknown node role %q: use control-plane or worker", node.Role)
		}
	}
	return nil
}

// clusterConfig returns what kind is asked to create, with the nodes in the
// order of Topology.NodeNames. kind is told of only one control plane, since it
// would pull a load balancer's image for more; the others start as its workers.
func clusterConfig(topology skew.Topology, options Options, mounts []v1alpha4.Mount) (*v1alpha4.Cluster, error) {
	config, err := patchedConfig(topology, options.Patches)
	if err != nil {
		return nil, err
	}
	planes := slices.DeleteFunc(slices.Clone(config.Nodes), func(n v1alpha4.Node) bool { return n.Role != v1alpha4.ControlPlaneRole })
	workers := slices.DeleteFunc(config.Nodes, func(n v1alpha4.Node) bool { return n.Role != v1alpha4.WorkerRole })
	if len(planes) != topology.ControlPlanes || len(workers) != topology.Workers {
		return nil, fmt.Errorf("the kind patches list %d control planes and %d workers, but the plan has %d and %d",
			len(planes), len(workers), topology.ControlPlanes, topology.Workers)
	}
	for n := 1; n < len(planes); n++ {
		planes[n].Role = v1alpha4.WorkerRole
		planes[n].ExtraPortMappings = append(planes[n].ExtraPortMappings,
			v1alpha4.PortMapping{ContainerPort: apiServerPort, ListenAddress: "127.0.0.1"})
	}
	config.Nodes = slices.Concat(planes, workers)
	for n := range config.Nodes {
		config.Nodes[n].ExtraMounts = append(config.Nodes[n].ExtraMounts, mounts...)
	}

	switch {
	case topology.NoProxy:
		config.Networking.KubeProxyMode = "none"
	case config.Networking.KubeProxyMode == "none":
		return nil, errors.New("a kind patch leaves kube-proxy out, but the plan has steps for it: leave it out in the plan")
	}
	if config.Networking.DisableDefaultCNI && !options.NoCNI {
		return nil, errors.New("a kind patch leaves the network plugin out: say kind.noCNI in the plan, so that yours is installed first")
	}
	config.Networking.DisableDefaultCNI = options.NoCNI
	config.KubeadmConfigPatches = slices.Insert(config.KubeadmConfigPatches, 0, kubeletSettings)
	return config, nil
}

// containerName is what kind calls the container of the nth node of clusterConfig.
func containerName(cluster string, n int) string {
	switch n {
	case 0:
		return cluster + "-control-plane"
	case 1:
		return cluster + "-worker"
	}
	return fmt.Sprintf("%s-worker%d", cluster, n)
}
