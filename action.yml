name: skewwalk
description: Walk your manifests or charts through a Kubernetes upgrade, and name the step that breaks them.

inputs:
  from:
    description: >-
      The release to start from, such as "1.36". Quote it, or YAML reads 1.30 as 1.3.
      The default is the plan's, else the minor before the target.
  to:
    description: The releases to walk to, separated by commas. If no version is given at all, the newest release.
  provider:
    description: kind or local. The default is the plan's provider, else kind.
  manifests:
    description: Files or folders of manifests, one on each line.
  kustomize:
    description: Folders of kustomizations, one on each line.
  gitops:
    description: Folders that Flux or Argo CD is pointed at, one on each line.
  helm:
    description: A chart to install.
  values:
    description: Files of values for the chart, one on each line.
  load-images:
    description: Images of the runner's engine to load into the nodes, one on each line.
  setup:
    description: A shell script to run once, at the baseline.
  check:
    description: A shell script to run at every stage.
  label-filter:
    description: Selects built-in specs to run as well.
  plan:
    description: A plan file.
  args:
    description: Further arguments of "skewwalk run", one on each line, such as --control-planes=3.
  out:
    description: The folder for reports and logs.
    default: _artifacts/skewwalk

outputs:
  out:
    description: The folder that holds report.html, report.json, junit.xml and logs.
    value: ${{ steps.walk.outputs.out }}
  exit-status:
    description: 0 nothing failed, 1 a check failed, 2 bad input, 3 an infrastructure error.
    value: ${{ steps.walk.outputs.exit-status }}

runs:
  using: composite
  steps:
    - id: cache
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/walk.sh" prepare
    # setup-go changes PATH and GOTOOLCHAIN for the rest of the job, so it is the last resort.
    - uses: actions/setup-go@v6
      if: steps.cache.outputs.needs-go == 'true'
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - if: always() && steps.cache.outputs.needs-go == 'true'
      shell: bash
      run: echo "GOTOOLCHAIN=$BEFORE" >>"$GITHUB_ENV"
      env:
        BEFORE: ${{ steps.cache.outputs.toolchain }}
    - uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/skewwalk-go
        key: skewwalk-own-go-${{ runner.os }}-${{ runner.arch }}-${{ steps.cache.outputs.go }}
    - uses: actions/cache@v5
      with:
        path: ~/.cache/skewwalk/releases
        key: skewwalk-releases-${{ runner.os }}-${{ runner.arch }}-${{ steps.cache.outputs.month }}-${{ inputs.provider }}-${{ inputs.from }}-${{ contains(inputs.to, ',') && 'several' || inputs.to }}
    - id: walk
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/walk.sh"
      env:
        SKEWWALK_GO_CACHES: ${{ runner.temp }}/skewwalk-go
        INPUT_FROM: ${{ inputs.from }}
        INPUT_TO: ${{ inputs.to }}
        INPUT_PROVIDER: ${{ inputs.provider }}
        INPUT_MANIFESTS: ${{ inputs.manifests }}
        INPUT_KUSTOMIZE: ${{ inputs.kustomize }}
        INPUT_GITOPS: ${{ inputs.gitops }}
        INPUT_HELM: ${{ inputs.helm }}
        INPUT_VALUES: ${{ inputs.values }}
        INPUT_LOAD_IMAGES: ${{ inputs.load-images }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_LABEL_FILTER: ${{ inputs.label-filter }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUT: ${{ inputs.out }}
