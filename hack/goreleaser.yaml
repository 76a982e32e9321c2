# The archives, their SBOMs and the krew manifest. Run it through hack/dist.sh, which fills in
# the words between @ signs: GoReleaser takes no template for its folder or its targets.
version: 2
project_name: gpu-metrics-adapter
dist: "@FOLDER@"

# A snapshot needs no tag, no remote and no clean tree, and it uploads nothing.
snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'
release:
  disable: true
# hack/dist.sh writes SHA256SUMS, because it must also cover the files that are made later.
checksum:
  disable: true

builds:
  - id: adapter
    main: ./cmd/gpu-metrics-adapter
    binary: gpu-metrics-adapter
    targets: [@LINUX_TARGETS@]
    skip: '{{ eq "@LINUX_TARGETS@" "" }}'
    env: &static [CGO_ENABLED=0]
    flags: &flags [-trimpath]
    ldflags: &ldflags ["-s -w -X {{ .ModulePath }}/internal/base/buildinfo.version=v{{ .Version }}"]
  - id: plugin
    main: ./cmd/kubectl-gpu
    binary: kubectl-gpu
    targets: [@TARGETS@]
    env: *static
    flags: *flags
    ldflags: *ldflags

archives:
  - id: adapter
    ids: [adapter]
    name_template: "gpu-metrics-adapter_v{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md]
  - id: plugin
    ids: [plugin]
    name_template: "kubectl-gpu_v{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md]

sboms:
  - artifacts: archive
    documents: ["{{ .ArtifactName }}.spdx.json"]
    args: [scan, "file:$artifact", "--source-version=v{{ .Version }}", "--output=spdx-json=$document"]
    # With these, syft reads the archive and asks no other host.
    env:
      - SYFT_CHECK_FOR_APP_UPDATE=false
      - SYFT_GOLANG_USE_PACKAGES_LIB=false
      - SYFT_CACHE_TTL=0

krews:
  - name: gpu
    ids: [plugin]
    homepage: "https://{{ .ModulePath }}"
    url_template: "{{ .Env.DOWNLOAD_URL }}/{{ .ArtifactName }}"
    short_description: Show GPU use, and explain why an HPA scales
    description: |
      Shows how busy the GPUs of pods, nodes and deployments are. It creates an
      HPA for a GPU workload, and explains what an HPA does and why.
    caveats: Most commands need gpu-metrics-adapter in the cluster. To check, run "kubectl gpu doctor".
