#!/usr/bin/env bash
# Pushes the image and the chart of a release that "hack/dist.sh --registry" has built.
# The image is like the Dockerfile's, and holds the same binary as the archive.
#
# usage: hack/publish.sh HOST/PATH VERSION DIRECTORY OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."
registry=$1
version=$2
dist=$3
platforms=("${@:4}")
image=$registry/gpu-metrics-adapter:$version
ca_roots=${CA_ROOTS:-.tools/conda/ssl/cacert.pem}

# Root owns the files and everyone can read them, whoever builds them and with whatever umask.
write_layer() {
  local architecture=$1 layer=$2
  local root=$work/$architecture
  mkdir -p "$root/etc/ssl/certs"
  cp "$ca_roots" "$root/etc/ssl/certs/ca-certificates.crt"
  tar -xzf "$dist/gpu-metrics-adapter_${version}_linux_$architecture.tar.gz" -C "$root" gpu-metrics-adapter
  chmod -R u=rwX,go=rX "$root"
  tar -cf "$layer" --owner=0 --group=0 --numeric-owner -C "$root" etc gpu-metrics-adapter
}

# crane works on images in a registry, so each architecture gets a tag, such as v1.2.3-arm64.
push_architecture() {
  local architecture=$1
  local layer=$work/$architecture.tar
  write_layer "$architecture" "$layer"
  crane append --oci-empty-base --new_layer "$layer" --new_tag "$image-$architecture"
  crane mutate "$image-$architecture" \
    --set-platform "linux/$architecture" \
    --entrypoint /gpu-metrics-adapter \
    --user 65532:65532 \
    --exposed-ports 10250/tcp \
    --label "org.opencontainers.image.version=$version"
}

push_image() {
  local platform manifests=()
  for platform in "${platforms[@]}"; do
    [[ $platform == linux/* ]] || continue
    push_architecture "${platform#linux/}"
    manifests+=(--manifest "$image-${platform#linux/}")
  done
  crane index append "${manifests[@]}" --tag "$image"
}

push_chart() {
  # crane uses plain HTTP for a registry on this machine. Helm must be told.
  local plain_http=false
  if [[ $registry =~ ^(localhost|127\.0\.0\.1)(:|/|$) ]]; then
    plain_http=true
  fi
  helm push "$dist/gpu-metrics-adapter-${version#v}.tgz" "oci://$registry/charts" --plain-http="$plain_http"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The image goes first, so that no published chart points at a missing image.
push_image
push_chart
echo "The image is $image"
echo "The chart is oci://$registry/charts/gpu-metrics-adapter, version ${version#v}"
