#!/usr/bin/env bash
# Builds the release: archives, the packaged chart and their checksums.
#
# usage: hack/dist.sh VERSION DIRECTORY OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 out=$2
shift 2
[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]] || { echo "VERSION must look like v1.2.3, not $version" >&2; exit 1; }
mkdir -p "$out"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp LICENSE README.md "$stage"

for platform; do
  for command in gpu-metrics-adapter kubectl-gpu; do
    # The adapter runs in a cluster; only the plugin runs on laptops.
    [ "$command" = kubectl-gpu ] || [ "${platform%/*}" = linux ] || continue
    binary=$command$(GOOS=${platform%/*} go env GOEXE)
    CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath -o "$stage/$binary" \
      -ldflags "-s -w -X $(go list -m)/internal/buildinfo.version=$version" "./cmd/$command"
    tar -czf "$out/${command}_${version}_${platform/\//_}.tar.gz" -C "$stage" "$binary" LICENSE README.md
  done
done
helm package deploy/charts/gpu-metrics-adapter --version "${version#v}" --app-version "$version" --destination "$out"

cd "$out"
checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
"${checksum[@]}" ./*_"$version"_*.tar.gz "gpu-metrics-adapter-${version#v}.tgz" | sed 's| \./| |' >SHA256SUMS
