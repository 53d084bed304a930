package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// crdOf returns a CRD whose versions are each NAME, or NAME and the rest of its schema. The first is stored.
func crdOf(kind string, versions ...string) string {
	var listed []string
	for n, version := range versions {
		name, schema, _ := strings.Cut(version, " ")
		listed = append(listed, fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, %s}}}", name, n == 0, schema))
	}
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.example.com}
spec: {group: example.com, names: {kind: %[1]s, plural: %[2]ss}, scope: Namespaced, versions: [%[3]s]}
`, kind, strings.ToLower(kind), strings.Join(listed, ", "))
}

func TestVersionsOfCustomResourcesAfterAnUpgrade(t *testing.T) {
	inFullRun(t)
	const frozen = `v1 x-kubernetes-validations: [{rule: "self.kind != oldSelf.kind"}]`
	first := crdOf("Moved", "v1") + crdOf("Dropped", "v1") + crdOf("Stricter", "v1") + crdOf("Frozen", frozen)
	second := crdOf("Moved", "v2", "v1") + crdOf("Dropped", "v2") + crdOf("Frozen", frozen) +
		crdOf("Stricter", "v1", "v2 required: [owner], properties: {owner: {type: string}}")
	var objects string
	for _, kind := range []string{"Moved", "Dropped", "Stricter", "Frozen"} {
		objects += "---\n{apiVersion: example.com/v1, kind: " + kind + ", metadata: {name: one}}\n"
	}
	plan := kubebuilderProject(t, append(onAnyPort(""), "- kustomize: config/default", `- name: crds
    files: first.yaml
    upgrade: {when: before, files: second.yaml}
  - setup: kubectl create -f objects.yaml
  - name: widgets
    files: [config/default/crd.yaml, config/default/manager.yaml, config/default/webhooks.yaml]
    upgrade: {when: before, files: [next-crd.yaml, config/default/manager.yaml, config/default/webhooks.yaml]}`)...)
	dir := filepath.Dir(plan)
	widgets, err := os.ReadFile(filepath.Join(dir, "config/default/crd.yaml"))
	must(t, err)
	unknownToTheManager := string(widgets) + "    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}\n"
	for name, content := range map[string]string{"first": first, "second": second, "objects": objects, "next-crd": unknownToTheManager} {
		must(t, os.WriteFile(filepath.Join(dir, name+".yaml"), []byte(content), 0o644))
	}
	run := walkCommand(t, "--plan", plan, "--no-probes", "--from", "1.34.3", "--to", "1.34.3", "--until", "1.34.3/addons/widgets").run().exits(1).warns("moveds.example.com may still be stored as v1")

	const usable, kept = " is read and written in each version", " keeps its stored versions"
	for _, want := range []struct {
		stage                   int
		plural, name, is, where string
	}{
		{1, "moveds", usable, "passed", ""},
		{1, "moveds", kept, "passed", ""},
		{1, "widgets", usable, "passed", ""},
		{1, "frozens", usable, "skipped", "before the upgrade too"},
		{1, "droppeds", kept, "failed", "drops v1, in which objects may still be stored"},
		{1, "stricters", usable, "failed", "cannot be written as v2"},
		{2, "widgets", usable, "failed", "cannot be read as v2: conversion webhook"},
	} {
		var got result
		for _, r := range run.Stages[want.stage].Results {
			if r.Name == "CustomResourceDefinition/"+want.plural+".example.com"+want.name {
				got = r
			}
		}
		if got.Status != want.is || !strings.Contains(got.Message, want.where) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
