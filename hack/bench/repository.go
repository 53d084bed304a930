package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// repositoryOf is a Flux repository whose Kustomizations and charts each give a Deployment, a Service and a ConfigMap.
func repositoryOf(kustomizations, charts int) files {
	const source = "sourceRef: {kind: GitRepository, name: flux-system}"
	app := func(name string) string {
		return workload("Deployment", name, "", "") + "\n---\n" + service(name) + "\n---\n" + configMap(name)
	}
	all := files{".git/HEAD": "ref: refs/heads/main"}
	all["cluster/apps.yaml"] = documents(kustomizations, func(n int) string {
		all[fmt.Sprintf("apps/a%d/app.yaml", n)] = "---\n" + app(fmt.Sprint("a", n))
		all[fmt.Sprintf("apps/a%d/kustomization.yaml", n)] = "resources: [app.yaml]\nlabels: [{pairs: {team: shop}}]"
		return fmt.Sprintf("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a%d}, spec: {path: apps/a%[1]d, %s}}", n, source)
	}) + documents(charts, func(n int) string {
		all[fmt.Sprintf("charts/h%d/Chart.yaml", n)] = fmt.Sprintf("{apiVersion: v2, name: h%d, version: 1.0.0}", n)
		all[fmt.Sprintf("charts/h%d/templates/app.yaml", n)] = app(`"{{ .Release.Name }}"`)
		return fmt.Sprintf("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: h%d}, "+
			"spec: {chart: {spec: {chart: charts/h%[1]d, %s}}}}", n, source)
	})
	return all
}

func planOf(repository files) func(context.Context) (measurement, error) {
	return within(repository, func(ctx context.Context, dir string) (measurement, error) {
		return measure(ctx, dir, 0, "plan", "--provider", "local", "--offline", "--from", from, "--to", to, "--gitops", "cluster")
	})
}

// bareBuilds calls the same libraries in this process, one build after another, and starts no program.
func bareBuilds(repository files) func(context.Context) (measurement, error) {
	return within(repository, func(ctx context.Context, dir string) (measurement, error) {
		apps, _ := filepath.Glob(filepath.Join(dir, "apps", "*")) // The patterns are well-formed.
		charts, _ := filepath.Glob(filepath.Join(dir, "charts", "*"))
		started := time.Now()
		for _, app := range apps {
			built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), app)
			if err == nil {
				_, err = built.AsYaml()
			}
			if err != nil {
				return measurement{}, err
			}
		}
		for _, path := range charts {
			template := action.NewInstall(action.NewConfiguration())
			template.ReleaseName, template.DryRunStrategy = filepath.Base(path), action.DryRunClient
			chart, err := loader.Load(path)
			if err == nil {
				_, err = template.RunWithContext(ctx, chart, nil)
			}
			if err != nil {
				return measurement{}, err
			}
		}
		return measurement{took: time.Since(started)}, nil
	})
}
