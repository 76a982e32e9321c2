version: "2"
run:
  build-tags: [e2e]
  timeout: 20m
linters:
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  exclusions:
    # Close and Fprint, whose errors nobody can act on.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
