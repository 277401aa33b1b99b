VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
MODULE  := github.com/atoll-federation/atoll
LDFLAGS := -X $(MODULE)/federation/internal/config.buildVersion=$(VERSION)
GENERATED := deploy/crds deploy/chart/files/crds deploy/manifests federation/client federation/apis/v1alpha1/zz_generated.deepcopy.go \
	$(addprefix docs/reference/,api.md atollctl.md controller-manager.md member-agent.md)

IMAGE     ?= atoll:dev
DOCKER    ?= docker
DIST      ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
SHARDS    ?= 4
FUZZTIME  ?= 45s

E2E = go test -vet=off -count=1 -timeout 60m -v -run '$(RUN)' ./test/e2e
# One fleet runs the whole suite, with RUN=., a test at a time.
E2E_PODS = go test -vet=off -count=1 -timeout 3h -v -tags pods -run '$(or $(RUN),^TestPods)' ./test/e2e

.DEFAULT_GOAL := help
.PHONY: help build image dist demo demo-docker bench screenshot chaos test test-all test-unit test-e2e test-e2e-quick test-e2e-kubeconfig e2e-docker e2e-kind fuzz programs lint generate verify

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the binaries into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

image: ## Build the image of the controller-manager and the agent as IMAGE; IMAGE_FLAGS go to docker build
	@deploy/image.sh '$(DOCKER)' '$(IMAGE)' '$(LDFLAGS)' $(IMAGE_FLAGS)

dist: ## Write an archive of the binaries for each of PLATFORMS, and checksums, into dist/
	@deploy/dist.sh '$(DIST)' '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

demo: build ## Run a federation of three members on this machine, until Ctrl-C
	go build -o bin/ ./test/demo
	@exec bin/demo

demo-docker: build ## The same with the image, and pods that run as containers; needs Docker on Linux
	go build -o bin/ ./test/demo
	@exec bin/demo -docker

bench: build ## Measure the controller-manager; takes RUN=regexp, RUNS, SCALE, JSON, CHART, PROFILES, or FROM=file to run nothing
	go build -o bin/ ./test/bench/...
	@exec bin/bench -run '$(RUN)' $(if $(RUNS),-runs '$(RUNS)') $(if $(SCALE),-scale '$(SCALE)') \
		-json '$(JSON)' -chart '$(CHART)' -profiles '$(PROFILES)' $(FROM)

screenshot: build ## Write docs/images/overview.png; with ALL=dir, write every kind of page there instead. Needs Chromium
	go build -o bin/ ./test/bench/...
	@exec bin/screenshot -all '$(ALL)'

chaos: build ## Play a random schedule of faults on a local fleet, and check it; takes SEED, SEEDS, LENGTH and PLANT
	go build -o bin/ ./test/chaos
	@exec bin/chaos $(if $(SEED),-seed '$(SEED)') $(if $(SEEDS),-seeds '$(SEEDS)') $(if $(LENGTH),-length '$(LENGTH)') -plant '$(PLANT)'

test: test-unit test-e2e-quick ## Run the unit tests and the quick end-to-end tests

test-all: test-unit test-e2e ## Run every test

# Some packages start API servers, so they run uncached: Go doesn't see which servers. Vetting is lint's job.
test-unit: programs ## Run the unit tests, with the race detector
	go test -vet=off -race -count=1 $$(go list ./... | grep -v /test/e2e)

test-e2e: programs ## Test the built binaries on local fleets, SHARDS at once; RUN=regexp selects tests
	$(E2E) -shards $(SHARDS)

test-e2e-quick: programs ## The same, without the race detector and the costliest tests
	$(E2E) -shards $(SHARDS) -quick

test-e2e-kubeconfig: programs ## The end-to-end tests on one realistic local fleet, given by a kubeconfig as kind's is
	go run ./test/servefleet $(E2E)

e2e-docker: ## The tests that need pods, with the image, on a fleet of containers; needs Docker on Linux. RUN=. runs every test
	go build -o bin/ ./test/servefleet
	@exec bin/servefleet -docker $(E2E_PODS)

e2e-kind: ## The same on new kind clusters; needs a Docker engine that allows privileged containers, and pulls kind's node image
	$(if $(OFFLINE),$(error kind pulls its node image, so it can't run offline: use make e2e-docker, which pulls nothing))
	@test/kind/run.sh $(E2E_PODS)

# Go fuzzes one target at a time. Left to itself, it would spend most of a short run on shrinking what it has found.
fuzz: ## Run each fuzz target for FUZZTIME; RUN=regexp selects targets, and FUZZ_FLAGS go to go test
	@set -e; for file in $$(grep -rl --include '*_test.go' '^func Fuzz' federation util); do \
		for target in $$(grep -o '^func Fuzz[A-Za-z]*' "$$file" | cut -c 6- | grep -E -e '$(or $(RUN),.)'); do \
			echo "$$target in $${file%/*}"; \
			go test -vet=off -run '^$$' -fuzz "^$$target\$$" -fuzztime '$(FUZZTIME)' -fuzzminimizetime 20x $(FUZZ_FLAGS) "./$${file%/*}"; \
		done; \
	done

programs: ## Get etcd and Kubernetes for the local fleet into the user's cache directory
	@go run ./test/programs

# golangci-lint caches findings by file content but with absolute paths. A cache that another checkout filled, or this
# one before it moved, points at files that may be gone, and then nothing counts as generated or as `nolint`.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/.lint-cache$(CURDIR)
lint: ## Run go vet and golangci-lint on all code, and promtool on the alerts and the dashboard
	go vet -tags pods ./...
	"$$(go -C test/tools/lint tool -n golangci-lint)" run ./...
	go -C test/consumer vet ./...
	cd test/consumer && "$$(go -C ../tools/lint tool -n golangci-lint)" run ./...
	test/tools/lint-monitoring.sh

generate: ## Regenerate the CRDs, the plain manifests, the Go client and the reference pages
	test/tools/generate.sh .

verify: ## Fail if a generated file or go.mod is stale
	@set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	test/tools/generate.sh "$$fresh"; \
	for path in $(GENERATED); do \
		diff -ru "$$path" "$$fresh/$$path" || { echo "$$path is stale: run make generate" >&2; exit 1; }; \
	done
	go mod tidy -diff
	go -C test/consumer mod tidy -diff
