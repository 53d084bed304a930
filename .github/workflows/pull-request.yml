name: pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0 # make api needs the last release.
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Install the linters
        run: |
          go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: make lint api

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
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
          key: releases-test-${{ hashFiles('Makefile') }}
      - run: make test-all test-race
        env:
          SKEWWALK_TEST_BROWSER: "1"

  walk:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: local, provider: local, from: "1.33.4", to: "1.34.3"}
          - {name: local-ha-rollback, provider: local, from: "1.33.4", to: "1.34.3", controlPlanes: "3", rollback: "true"}
          - {name: local-newest, provider: local}
          - {name: kind-newest, provider: kind}
    env:
      NAME: ${{ matrix.name }}
      OUT: _artifacts/${{ matrix.name }}
      PROVIDER: ${{ matrix.provider }}
      FROM: ${{ matrix.from }}
      TO: ${{ matrix.to }}
      CONTROL_PLANES: ${{ matrix.controlPlanes }}
      ROLLBACK: ${{ matrix.rollback }}
      SKEWWALK_NODE_IMAGE: official
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # A cache entry never changes, while "1.37" is a new patch each month.
      - id: month
        run: date -u +month=%Y-%m >>"$GITHUB_OUTPUT"
      - uses: actions/cache@v5
        with:
          path: ~/.cache/skewwalk/releases
          key: releases-${{ steps.month.outputs.month }}-${{ matrix.provider }}-${{ matrix.from }}-${{ matrix.to }}
      - run: make e2e
      - name: Write the step summary
        if: always()
        run: test ! -f "$OUT/summary.md" || cat "$OUT/summary.md" >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: run-${{ matrix.name }}
          path: ${{ env.OUT }}
          overwrite: true
          retention-days: 14

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          provider: local
          manifests: examples/github-action/deploy
      - name: The action has left Go's settings alone
        run: test -z "${GOTOOLCHAIN:-}"
