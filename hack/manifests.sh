#!/usr/bin/env bash
# Renders deploy/manifests from the chart. With --check, fails if they have drifted instead.
set -euo pipefail
cd "$(dirname "$0")/.."

render() {
  local file=deploy/manifests/$1 text
  shift
  text=$(
    echo "# Generated from the chart by hack/manifests.sh. Do not edit."
    helm template gpu-metrics-adapter deploy/charts/gpu-metrics-adapter --namespace gpu-metrics-adapter --skip-tests \
      --set prometheus.url=http://prometheus-operated.monitoring.svc:9090,monitoring.dashboard=false \
      --set tls.mode=secret,tls.secretName=gpu-metrics-adapter-tls,tls.caBundleInjected=true "$@" |
      sed -e '/^# Source:/d' -e '/^ *$/d'
  )
  if [ "$mode" != --check ]; then
    echo "$text" >"$file"
  elif ! diff -u "$file" - <<<"$text"; then
    echo "$file has drifted from the chart: run make manifests" >&2
    exit 1
  fi
}

mode=${1:-}
render base/adapter.yaml
render cert-manager/certificates.yaml --set tls.mode=certManager --show-only templates/cert-manager.yaml
render coexist/rbac.yaml --set forwarding.enabled=true --show-only templates/rbac-forwarding.yaml
