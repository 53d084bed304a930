package main

import (
	"fmt"
	"strings"
)

func documents(count int, object func(n int) string) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, "---\n%s\n", object(n))
	}
	return text.String()
}

func configMap(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default}, data: {key: value}}", name)
}

func service(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: default}, spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}", name)
}

// workload takes further fields of the spec and of the container, each followed by a comma.
func workload(kind, name, spec, container string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: default}, spec: {%s selector: {matchLabels: {app: %[2]s}}, "+
		"template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{%[4]s name: main, image: none}]}}}}", kind, name, spec, container)
}

// plainObjects is ConfigMaps, Services and Deployments of one shape: 8 to 1 to 1.
func plainObjects(count int) files {
	return files{"objects.yaml": documents(count, func(n int) string {
		switch name := fmt.Sprint("o", n); n % 10 {
		case 0:
			return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [{port: 80}]}}", name)
		case 1:
			return workload("Deployment", name, "", "")
		default:
			return configMap(name)
		}
	})}
}

// servedWorkloads is ten Deployments of two pods, each with a Service and a budget.
func servedWorkloads() files {
	return files{"objects.yaml": documents(10, func(n int) string {
		name := fmt.Sprint("o", n)
		return workload("Deployment", name, "replicas: 2,", "resources: {requests: {cpu: 100m}},") + "\n---\n" + service(name) + "\n---\n" +
			fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: default}, "+
				"spec: {maxUnavailable: 1, selector: {matchLabels: {app: %[1]s}}}}", name)
	})}
}

// snapshotOf has servedWorkloads on nodes in three zones.
func snapshotOf(nodes int) files {
	index := "format: 1\nversion: v" + from + "\nfiles: [{path: objects.yaml}]\nnodes:\n"
	for n := range nodes {
		index += fmt.Sprintf("- {name: n%d, kubelet: v%s, capacity: {cpu: 4, memory: 16Gi, pods: 110}, "+
			"labels: {kubernetes.io/hostname: n%[1]d, topology.kubernetes.io/zone: z%[3]d}}\n", n, from, n%3)
	}
	all := servedWorkloads()
	all["snapshot.yaml"] = index + "# The end of the snapshot's index.\n"
	return all
}

const policy = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: own-network}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "!has(object.spec.hostPID) || !object.spec.hostPID"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: own-network},
  spec: {policyName: own-network, validationActions: [Deny]}}
`

// mixedObjects is a Flux repository of 1,000 objects: 150 workloads of different shapes, 10 of them in charts, 150 Services,
// 10 CRDs with 200 custom resources, an admission policy, and ConfigMaps.
func mixedObjects() files {
	all := repositoryOf(0, 10)
	all["cluster/policy.yaml"] = policy
	all["cluster/workloads.yaml"] = documents(140, func(n int) string {
		kind := []string{"StatefulSet", "DaemonSet", "Deployment"}[min(n%10, 2)]
		return workload(kind, fmt.Sprint("w", n), "", fmt.Sprintf("resources: {requests: {cpu: %dm}},", n+1)) + "\n---\n" + service(fmt.Sprint("w", n))
	})
	all["cluster/definitions.yaml"] = documents(10, func(n int) string {
		return fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: k%ds.example.com}, spec: {"+
			"group: example.com, scope: Namespaced, names: {kind: K%[1]d, plural: k%[1]ds}, versions: [{name: v1, served: true, storage: true, "+
			"schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, minimum: 1}}}}}]}}", n)
	})
	all["cluster/resources.yaml"] = documents(200, func(n int) string {
		return fmt.Sprintf("{apiVersion: example.com/v1, kind: K%d, metadata: {name: r%d, namespace: default}, size: 1}", n%10, n)
	})
	all["cluster/settings.yaml"] = documents(478, func(n int) string { return configMap(fmt.Sprint("c", n)) })
	return all
}
