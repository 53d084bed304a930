package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// firstGood is the first of a chart's later versions whose budget 1.25 serves.
const firstGood = 40

// searchCharts times a walk that breaks some charts, or the search that follows it.
func searchCharts(count int, timesSearch bool) func(context.Context) (measurement, error) {
	plan := "provider: local\nfrom: 1.24.3\nto: 1.25.3\nsources: ['https://charts.example.invalid=charts']\ninstall:\n"
	for n := range count {
		plan += fmt.Sprintf("- helm: {chart: c%d, version: 1.0.0, repository: 'https://charts.example.invalid'}\n", n)
	}
	return within(files{"plan.yaml": plan}, func(ctx context.Context, dir string) (measurement, error) {
		if err := saveVersions(filepath.Join(dir, "charts"), count); err != nil {
			return measurement{}, err
		}
		m, err := measure(ctx, dir, 1, "run", "--plan", "plan.yaml", "--out", "out")
		if err != nil || !timesSearch {
			return m, err
		}
		if m, err = measure(ctx, dir, 0, "explain", "out"); err != nil {
			return m, err
		}
		remedy, err := os.ReadFile(filepath.Join(dir, "out", "remedy.yaml"))
		if strings.Count(string(remedy), fmt.Sprintf("to: 1.%d.0", firstGood)) != count {
			return m, errors.Join(errors.New("the search has not found the right versions"), err)
		}
		return m, nil
	})
}

func saveVersions(dir string, charts int) error {
	for n := range charts {
		for minor := range 51 {
			name, api := fmt.Sprint("c", n), "v1"
			if minor < firstGood {
				api = "v1beta1"
			}
			text := workload("Deployment", name, "replicas: 2,", "") + "\n---\n" + service(name) + "\n---\n" + fmt.Sprintf(
				"{apiVersion: policy/%s, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: %[2]s}}}}", api, name)
			_, err := chartutil.Save(&chart.Chart{
				Metadata:  &chart.Metadata{APIVersion: chart.APIVersionV2, Name: name, Version: fmt.Sprintf("1.%d.0", minor)},
				Templates: []*common.File{{Name: "templates/app.yaml", Data: []byte(text)}},
			}, dir)
			if err != nil {
				return err
			}
		}
	}
	return nil
}
