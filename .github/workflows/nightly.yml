name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      from:
        description: Oldest release (default three minors before the newest)
      to:
        description: Newest release (default the newest stable minor)
      providers:
        description: Providers, separated by commas (default all)
      topologies:
        description: Topologies, separated by commas (default all)
      label-filter:
        description: Ginkgo label filter (default every spec)

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  matrix:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
      month: ${{ steps.month.outputs.month }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make build
      - id: matrix
        env:
          FROM: ${{ inputs.from }}
          TO: ${{ inputs.to }}
          PROVIDERS: ${{ inputs.providers }}
          TOPOLOGIES: ${{ inputs.topologies }}
          LABEL_FILTER: ${{ inputs.label-filter }}
        run: |
          TO=${TO:-$(curl --fail --silent --show-error --location https://dl.k8s.io/release/stable.txt | cut -d . -f 1,2)}
          FROM=${FROM:-1.$(($(cut -d . -f 2 <<<"$TO") - 3))}
          matrix=$(bin/skewwalk matrix --from "$FROM" --to "$TO" ${PROVIDERS:+--provider "$PROVIDERS"} \
            ${TOPOLOGIES:+--topology "$TOPOLOGIES"} ${LABEL_FILTER:+--label-filter "$LABEL_FILTER"} | jq -c .)
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"
      # A cache entry never changes, while "1.37" is a new patch each month.
      - id: month
        run: date -u +month=%Y-%m >>"$GITHUB_OUTPUT"

  walk:
    name: ${{ matrix.name }}
    needs: matrix
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.matrix.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/cache@v5
        with:
          path: ~/.cache/skewwalk/releases
          key: releases-${{ needs.matrix.outputs.month }}-${{ matrix.provider }}-${{ matrix.from }}-${{ matrix.to }}${{ matrix.pin && '-pinned' }}
      - run: make e2e
        env:
          NAME: ${{ matrix.name }}
          OUT: ${{ matrix.out }}
          FROM: ${{ matrix.from }}
          TO: ${{ matrix.to }}
          PROVIDER: ${{ matrix.provider }}
          LABEL_FILTER: ${{ matrix.labelFilter }}
          PIN: ${{ matrix.pin }}
          CONTROL_PLANES: ${{ matrix.controlPlanes }}
          WORKERS: ${{ matrix.workers }}
          NODES: ${{ matrix.nodes }}
          STRATEGY: ${{ matrix.strategy }}
          ROLLBACK: ${{ matrix.rollback }}
      # The run's folder goes in under its own name, so that all unpack side by side.
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: run-${{ matrix.name }}
          path: |
            _artifacts
            !_artifacts/latest
          overwrite: true
          retention-days: 14

  test-kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false
      - run: sudo .ci/podman-setup "$RUNNER_TEMP/containers.conf"
      # As root, since Ubuntu keeps other users from the namespaces that mmdebstrap needs.
      - run: >-
          sudo env "PATH=$PATH" "CONTAINERS_CONF=$RUNNER_TEMP/containers.conf"
          KIND_EXPERIMENTAL_PROVIDER=podman GOFLAGS=-buildvcs=false make test-kind

  soak:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make soak fuzz

  report:
    needs: [matrix, walk]
    if: always() && needs.matrix.result == 'success'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make build
      - uses: actions/download-artifact@v7
        continue-on-error: true # The merge names what is missing, and fails.
        with:
          pattern: run-*
          merge-multiple: true
          path: _artifacts
      # The folders come from the matrix and not from the download, so that a job
      # which uploaded nothing is a missing row.
      - name: Merge the runs
        env:
          MATRIX: ${{ needs.matrix.outputs.matrix }}
        run: |
          mapfile -t runs < <(jq -r '.include[].out' <<<"$MATRIX")
          bin/skewwalk report "${runs[@]}" --out _artifacts/merged
      - name: Write the step summary
        if: always()
        run: test ! -f _artifacts/merged/summary.md || cat _artifacts/merged/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: compatibility-table
          path: _artifacts/merged
          overwrite: true
