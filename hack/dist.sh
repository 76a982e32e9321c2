#!/usr/bin/env bash
# Builds the files of a release: the archives, the packaged chart and their checksums.
# With --registry, the chart points at the image there, and install.yaml, the SBOMs and
# the krew manifest are added. It pushes nothing: hack/publish.sh does that.
#
# usage: hack/dist.sh [--registry HOST/PATH] VERSION DIRECTORY OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "hack/dist.sh: $*" >&2
  exit 1
}

registry=
if [ "${1:-}" = --registry ]; then
  registry=$2
  shift 2
fi
[ $# -ge 3 ] || fail "give a version, a directory and at least one platform"
version=$1
out=$2
platforms=("${@:3}")
image=$registry/gpu-metrics-adapter

# Finds bad input before the build, which takes minutes.
check_arguments() {
  [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]] || fail "VERSION must look like v1.2.3, not $version"
  [ -n "$registry" ] || return 0
  [[ $version != *+* ]] || fail "VERSION is also the image's tag, so it cannot have a +"
  [[ " ${platforms[*]}" == *" linux/"* ]] || fail "the image needs a linux platform in PLATFORMS"
  # Without a dot or a port, the first part is no host, and the tools would push to a public default registry.
  local host='(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|[a-z0-9.-]+:[0-9]+)'
  [[ $registry =~ ^$host(/[a-z0-9._-]+)*$ ]] ||
    fail "REGISTRY must look like registry.example/team, in lower case and with no scheme, not $registry"
}

build_archives() {
  local platform targets='' linux_targets=''
  for platform in "${platforms[@]}"; do
    targets+="${platform/\//_},"
    # The adapter runs in a cluster; only the plugin runs on laptops.
    if [[ $platform == linux/* ]]; then
      linux_targets+="${platform/\//_},"
    fi
  done
  sed -e "s|@FOLDER@|$work/built|" -e "s|@TARGETS@|$targets|" -e "s|@LINUX_TARGETS@|$linux_targets|" \
    hack/goreleaser.yaml >"$work/goreleaser.yaml"

  local options=(--snapshot --config "$work/goreleaser.yaml")
  [ -n "$registry" ] || options+=(--skip sbom)
  export VERSION=$version
  export GORELEASER_CURRENT_TAG=$version
  export DOWNLOAD_URL=${DOWNLOAD_URL:-https://$(go list -m)/releases/download/$version}
  goreleaser release "${options[@]}"
  cp "$work"/built/*.tar.gz "$files"
}

package_chart() {
  local source=deploy/charts/gpu-metrics-adapter
  cp -R "$source" "$work/chart"
  if [ -n "$registry" ]; then
    sed "s|^  repository: gpu-metrics-adapter$|  repository: $image|" "$source/values.yaml" >"$work/chart/values.yaml"
    grep -qF "repository: $image" "$work/chart/values.yaml" || fail "found no image.repository to set in $source/values.yaml"
  fi
  helm package "$work/chart" --version "${version#v}" --app-version "$version" --destination "$files"
}

# install.yaml is public, so it holds no key. make-certificate.sh makes one for each cluster.
write_install_manifest() {
  mkdir "$work/install"
  cp -R deploy/manifests/base "$work/install/base"
  cat >"$work/install/kustomization.yaml" <<EOF
resources: [base]
images:
  - {name: gpu-metrics-adapter, newName: "$image", newTag: "$version"}
EOF
  cat >"$files/install.yaml" <<EOF
# gpu-metrics-adapter $version. It replaces any other adapter that serves custom.metrics.k8s.io.
# 1. Set --prometheus-url below to the address of your Prometheus.
# 2. kubectl apply -f install.yaml
# 3. bash make-certificate.sh (it is published beside this file; the pods wait for it)
EOF
  kubectl kustomize "$work/install" >>"$files/install.yaml"
  cp deploy/manifests/make-certificate.sh "$files"
}

write_checksums() {
  local checksum=(sha256sum)
  command -v sha256sum >/dev/null || checksum=(shasum -a 256)
  (cd "$files" && "${checksum[@]}" -- *) >"$work/SHA256SUMS"
  mv "$work/SHA256SUMS" "$files"
}

check_arguments
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The files gather here, so that SHA256SUMS lists nothing from an earlier run.
files=$work/files
mkdir "$files"

build_archives
package_chart
if [ -n "$registry" ]; then
  write_install_manifest
  cp "$work"/built/*.spdx.json "$work/built/krew/gpu.yaml" "$files"
fi
write_checksums
mkdir -p "$out"
cp "$files"/* "$out"
echo "The files are in $out"
