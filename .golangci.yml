version: "2"
run:
  timeout: 20m
linters:
  default: none
  # make lint runs go vet itself.
  enable: [errcheck, errorlint, ineffassign, misspell, revive, staticcheck, unconvert, unused]
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-strings
        - name: exported
        - name: package-comments
        - name: unused-parameter
        - name: var-naming
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
