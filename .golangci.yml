version: "2"
run:
  build-tags: [e2e]
  timeout: 20m
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    # Imports run only down the layers of docs/architecture.md. Each layer denies all that are above it.
    depguard:
      rules:
        setup:
          files: ["**/internal/setup/**", "**/internal/selftest/**", "!**/cmd/**", "!$test"]
          deny:
            - &poller {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/poller, desc: it is a higher layer}
            - &aggregator {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/aggregator, desc: it is a higher layer}
            - &provider {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/provider, desc: it is a higher layer}
            - &server {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/server, desc: it is a higher layer}
        sim:
          files: ["**/internal/sim/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - &setup {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/setup, desc: it is a higher layer}
            - &selftest {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/selftest, desc: it is a higher layer}
        feature:
          files: ["**/internal/feature/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - *setup
            - *selftest
            - &sim {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/sim, desc: it is a higher layer}
        core:
          files: ["**/internal/core/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - *setup
            - *selftest
            - *sim
            - &feature {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature, desc: it is a higher layer}
        source:
          files: ["**/internal/source/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - *setup
            - *selftest
            - *sim
            - *feature
            - &core {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core, desc: it is a higher layer}
        wire:
          files: ["**/internal/wire/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - *setup
            - *selftest
            - *sim
            - *feature
            - *core
            - &source {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source, desc: it is a higher layer}
        inputs:
          files: ["**/pkg/querier/**", "**/pkg/cluster/**", "**/pkg/config/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - *setup
            - *selftest
            - *sim
            - *feature
            - *core
            - *source
            - &wire {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire, desc: it is a higher layer}
        base:
          files: ["**/internal/base/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - *setup
            - *selftest
            - *sim
            - *feature
            - *core
            - *source
            - *wire
            - &querier {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier, desc: it is a higher layer}
            - &cluster {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster, desc: it is a higher layer}
            - &config {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config, desc: it is a higher layer}
        vocabulary:
          files: ["**/pkg/gpu/**", "**/pkg/window/**", "**/pkg/dialect/**", "**/pkg/report/**", "!**/cmd/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - *setup
            - *selftest
            - *sim
            - *feature
            - *core
            - *source
            - *wire
            - *querier
            - *cluster
            - *config
            - &base {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base, desc: it is a higher layer}
        # The plugin runs on laptops, and the API server would add 19 MB and etcd's client to it.
        plugin:
          files: ["**/cmd/kubectl-gpu/**", "**/internal/**", "!**/internal/wire/apiversion/**", "!$test"]
          deny:
            - *poller
            - *aggregator
            - *provider
            - *server
            - {pkg: github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/wire/apiversion, desc: it imports the API server for pkg/provider and pkg/server}
            - {pkg: k8s.io/apiserver, desc: only pkg/provider and pkg/server may use the API server}
            - {pkg: sigs.k8s.io/custom-metrics-apiserver, desc: only pkg/provider and pkg/server may use the API server}
  exclusions:
    # Close and Fprint, whose errors nobody can act on.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
