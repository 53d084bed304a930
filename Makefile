# Variables reach the recipes through the environment, never through make's own
# expansion, so that a value is one word to the shell whatever it holds.
WALK_VARIABLES := FROM TO PROVIDER LABEL_FILTER PIN CONTROL_PLANES WORKERS NODES STRATEGY ROLLBACK NAME OUT VERSION
$(foreach name,$(WALK_VARIABLES),$(eval override $(name) := $$(value $(name)))$(eval export $(name)))

# Static, so that the same binary is the agent inside the nodes.
export CGO_ENABLED := 0

.PHONY: help build e2e test test-all test-race test-short test-kind defects lint api reference dist bench soak fuzz

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile | expand -t 12
	@echo
	@echo 'e2e takes FROM and TO (the two newest minors; TO=none for one stage), PROVIDER, LABEL_FILTER, PIN,'
	@echo 'CONTROL_PLANES, WORKERS, NODES, STRATEGY, ROLLBACK (true), NAME and OUT.'

# The compiler spends a fifth of its time collecting garbage at the default.
build: ## Build bin/skewwalk
	GOGC=400 go build -ldflags='-s -w' -o bin/skewwalk ./cmd/skewwalk

e2e: build ## Walk a cluster through an upgrade with every suite
	@to=$$TO newest=true until=; \
	if [ "$$to" = none ]; then to=; if [ -n "$$FROM" ]; then newest=false; else until=baseline; fi; fi; \
	exec bin/skewwalk run --newest=$$newest $${FROM:+"--from=$$FROM"} $${to:+"--to=$$to"} $${until:+"--until=$$until"} \
		$${PROVIDER:+"--provider=$$PROVIDER"} $${LABEL_FILTER:+"--label-filter=$$LABEL_FILTER"} $${PIN:+"--pin=$$PIN"} \
		$${CONTROL_PLANES:+"--control-planes=$$CONTROL_PLANES"} $${WORKERS:+"--workers=$$WORKERS"} \
		$${NODES:+"--nodes=$$NODES"} $${STRATEGY:+"--strategy=$$STRATEGY"} $${ROLLBACK:+"--rollback=$$ROLLBACK"} \
		$${NAME:+"--name=$$NAME"} $${OUT:+"--out=$$OUT"}

# Vetting here would analyse every dependency a second time, after lint.
test: ## Run the tests, which start real control planes but need no container engine (DEFECTS_SEED)
	@seed=$${DEFECTS_SEED:-$$(date +%s)}; set -x; \
	DEFECTS_SEED=$$seed go test -count=1 -timeout 40m -vet=off -ldflags='-s -w' ./...

test-all: ## Run those, and every known bug and defect on local
	SKEWWALK_TEST_ALL=1 go test -count=1 -timeout 90m -vet=off -ldflags='-s -w' ./...

test-short: ## Run only the tests that start no cluster
	go test -short -ldflags='-s -w' ./...

# The race detector needs everything compiled again, which takes half as long without inlining and debug information.
RACE := -race -gcflags='all=-l -dwarf=false' -ldflags='-s -w'

test-race: ## Run the tests that start no cluster, and one walk, under the race detector
	CGO_ENABLED=1 GOGC=400 go build $(RACE) -o bin/skewwalk-race ./cmd/skewwalk
	CGO_ENABLED=1 GOGC=400 go test $(RACE) -short -vet=off ./...
	GORACE=halt_on_error=1 bin/skewwalk-race run --provider local --from 1.33.4 --to 1.34.3 --strict --out _artifacts/race \
		-f test/testdata/untouched-workloads.yaml --helm test/testdata/chart --check true

test-kind: ## Run the tests that need a container engine
	SKEWWALK_TEST_KIND=1 go test -count=1 -timeout 220m -vet=off -p 1 -v -run 'OnKind|RealCluster' ./test ./clusters/kind

defects: ## See every spec fail for a known cause (PROVIDER, for the rows of only one)
	@case $$PROVIDER in local) rows=OnLocal;; kind) rows=OnKind;; '') rows=;; *) echo 'PROVIDER is local or kind' >&2; exit 2;; esac; \
	SKEWWALK_TEST_ALL=1 SKEWWALK_TEST_KIND=1 go test -count=1 -timeout 60m -vet=off -ldflags='-s -w' -v -run "HasARow|^TestDefects$$rows" ./test

lint: ## Run go vet, golangci-lint, actionlint and shellcheck
	go vet ./...
	golangci-lint run ./...
	actionlint
	shellcheck hack/apidiff.sh .ci/run .ci/podman-setup .github/action/*.sh

api: ## Compare the Go API with that of the last release, which must be in the clone
	hack/apidiff.sh 6d66532

reference: ## Generate the command reference and the plans' JSON Schema
	go test -vet=off ./framework/cli -run TestTheGeneratedReferenceIsCurrent -update

dist: ## Build release archives and their checksums in dist/ (VERSION)
	hack/dist.sh "$${VERSION:-$$(git describe --tags --always --dirty)}"

bench: build ## Time walks beside their bare equivalents (PROVIDER, default local)
	go run ./hack/bench -provider "$${PROVIDER:-local}"

soak: ## Repeat walks, and strike others with faults at seeded random moments (SOAK_WALKS, PROVIDER, SOAK_RUNS, SOAK_SEED)
	SOAK_WALKS=$${SOAK_WALKS:-6} SOAK_RUNS=$${SOAK_RUNS:-22} go test -count=1 -timeout 0 -v -run Soak ./test

fuzz: ## Fuzz each parser (FUZZ_TIME)
	for target in framework/internal/input/plan:Parse framework/internal/input/manifest:Read clusters/skew:Parse clusters/skew:ParsePin; do \
		go test -run '^$$' -fuzz "^Fuzz$${target#*:}\$$" -fuzztime "$${FUZZ_TIME:-30s}" "./$${target%:*}" || exit; \
	done
