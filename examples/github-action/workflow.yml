# Copy this file to .github/workflows/upgrade.yml in the repository that holds your manifests.
name: Kubernetes upgrade

on:
  pull_request:

permissions:
  contents: read

jobs:
  walk:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: true
      # A copy or a submodule of skewwalk. For a fork, write OWNER/skewwalk@COMMIT.
      - uses: ./third_party/skewwalk
        with:
          # It walks the two newest minors. For your own, add from: "1.35" and to: "1.36",
          # in quotes, or YAML reads 1.30 as 1.3.
          manifests: deploy
          check: kubectl rollout status deployment/web --namespace default --timeout 60s
          out: upgrade-report
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: upgrade-report
          path: upgrade-report
          overwrite: true
