package test

import "testing"

// Each regression spec must fail where its bug is, for that reason, and pass
// where it is not. The table of defects has both on 1.18.4.
func TestRegressionSpecsCatchRealBugs(t *testing.T) {
	inFullRun(t)
	for _, c := range []struct{ suite, version, failure string }{
		{"daemonset", "1.17.5", "kubernetes#91915"},
		{"daemonset", "1.18.8", ""},
		{"daemonset", "1.34.3", ""},
		{"gc", "1.18.8", "it was deleted"},
		{"gc", "1.20.3", ""},
	} {
		t.Run(c.suite+" on "+c.version, func(t *testing.T) {
			t.Parallel()
			run := walkCommand(t, "--from", c.version, "--label-filter", c.suite+" && regression").run()
			if c.failure == "" {
				run.passes().only("skipped")
			} else {
				run.failsAt("baseline", "", c.failure)
			}
		})
	}
}

func TestBisectFindsTheFix(t *testing.T) {
	inFullRun(t)
	run := command(t, "bisect", "--from", "1.31.4", "--bad", "1.32.2", "--good", "1.32.3", "--versions", "1.32.2,1.32.3",
		"-f", "testdata/poststart-sleep.yaml", "--nodes", "never", "--no-probes", "--fail-fast", "-o", "json", "--out", t.TempDir()).run().exits(0)
	run.mustContain(run.stdout.String(), `"good": "1.32.3"`, `"bad": "1.32.2"`, "kube-apiserver")
}
