# Copy this file to .github/workflows/upgrade.yml in the repository that holds your manifests.
name: Kubernetes upgrade

on:
  pull_request:

permissions:
  contents: read

jobs:
  walk:
    name: ${{ matrix.from }} to ${{ matrix.to }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include: # In quotes, or YAML reads 1.30 as 1.3.
          - {from: "1.33", to: "1.34"}
          - {from: "1.34", to: "1.35"}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: true
      # A copy or a submodule of skewwalk. For a fork, write OWNER/skewwalk@COMMIT.
      - uses: ./third_party/skewwalk
        with:
          from: ${{ matrix.from }}
          to: ${{ matrix.to }}
          manifests: deploy
          check: kubectl rollout status deployment/web --namespace default --timeout 60s
          out: upgrade-report
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: upgrade-${{ matrix.from }}-to-${{ matrix.to }}
          path: upgrade-report
          overwrite: true
