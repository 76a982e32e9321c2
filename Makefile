VERSION ?= $(shell sed -n 's/^appVersion: //p' deploy/charts/gpu-metrics-adapter/Chart.yaml)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64 windows/amd64
DIST ?= dist

export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The settings of a release, so that everything but the race detector shares one build cache.
STATIC := CGO_ENABLED=0 GOFLAGS="$(shell go env GOFLAGS) -trimpath"
# The linker flag that gives a binary its version.
STAMP = -X $(shell go list -m)/internal/base/buildinfo.version=$(VERSION)

.PHONY: build demo test lint api unit e2e bench bench-replay manifests reference dist release
.PHONY: demo-tools past-tools dist-tools release-tools test-tools
.NOTPARALLEL:

build: ## Build both commands into bin/.
	$(STATIC) go build -ldflags "$(STAMP)" -o bin/ ./cmd/...

demo: $(if $(filter --past,$(ARGS)),past-tools,demo-tools) ## Watch an HPA scale in a local cluster. ARGS=--past shows usage and replay on generated days; ARGS=--wake shows a pool sleep and wake; ARGS=--stay keeps the cluster up.
	@echo "Building. The first time takes up to 10 minutes on two cores, and later times a few seconds."
	@$(STATIC) hack/build-with-progress.sh "$(STAMP)" ./cmd/... ./test/demo
	@bin/demo $(ARGS)

test: lint api unit e2e ## Everything that CI runs.

lint: test-tools
	$(STATIC) go build ./...
	$(STATIC) go vet -tags e2e ./...
	$(STATIC) golangci-lint run
	cd test/kro && $(STATIC) go vet . && $(STATIC) golangci-lint run
	cd test/api && $(STATIC) go vet . && $(STATIC) golangci-lint run
	actionlint .github/workflows/*.yaml
	hack/manifests.sh --check
	lychee --offline --include-fragments --no-progress '*.md' 'docs/**/*.md'

api: ## Fail if pkg/ has changed in a way that breaks a released program.
	$(STATIC) go -C test/api test .
	$(STATIC) go -C test/api run . ../..

# The properties of gpu_demand simulate every request, which takes many minutes with the race detector.
unit: test-tools
	go test -race $$(go list ./... | grep -v /test/promise)
	go test -race -skip Demand ./test/promise
	$(STATIC) go test -run Demand ./test/promise
	promtool test rules test/alerts/*.yaml

e2e: test-tools build ## ARGS='-run Fault -v' picks tests.
	$(STATIC) go -C test/kro build -o ../../bin/kro .
	$(STATIC) go test -tags e2e -count=1 -parallel=64 -timeout=25m ./test/e2e $(ARGS)

bench: demo-tools build ## Serving cost. ARGS='--peer=PATH' adds prometheus-adapter; ARGS=--help lists the rest.
	$(STATIC) go build -o bin/ ./test/bench
	@bin/bench $(ARGS)

bench-replay: ## gpu_demand against other autoscalers, simulated. TRACES names the files.
	@$(STATIC) go run ./test/replaybench $(TRACES)

manifests: demo-tools ## Render deploy/manifests from the chart.
	hack/manifests.sh

reference: ## Write docs/reference and the chart's schema of config from the source.
	$(STATIC) go test ./test/docs ./pkg/config -update

dist: dist-tools ## Release archives, the chart and checksums.
	$(STATIC) hack/dist.sh $(VERSION) $(DIST) $(PLATFORMS)

release: release-tools ## Build a release, and push its image and chart. Needs VERSION and REGISTRY.
	$(if $(filter file,$(origin VERSION)),$(error Say which version to release, such as VERSION=v1.2.3))
	$(if $(REGISTRY),,$(error Say where to push the image and the chart, as REGISTRY=host/path))
	$(STATIC) hack/dist.sh --registry $(REGISTRY) $(VERSION) $(DIST) $(PLATFORMS)
	hack/publish.sh $(REGISTRY) $(VERSION) $(DIST) $(PLATFORMS)

demo-tools past-tools dist-tools release-tools test-tools:
	@hack/tools.sh $(@:-tools=)
