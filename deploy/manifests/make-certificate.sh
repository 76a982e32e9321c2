#!/usr/bin/env bash
# Issues the adapter's serving certificate, and tells its APIServices to trust the CA.
# Run it after "kubectl apply -k", and again to renew: the CA is kept in the
# cluster, so renewal needs no restart and drops no request.
set -euo pipefail

name=gpu-metrics-adapter
namespace=${NAMESPACE:-gpu-metrics-adapter}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)

stored() { kubectl -n "$namespace" get secret "$name-ca" --ignore-not-found -o "jsonpath={.data.tls\\.$1}" | openssl base64 -d -A; }
stored crt >"$work/ca.crt"
stored key >"$work/ca.key"
if [ ! -s "$work/ca.crt" ]; then
  openssl req -x509 "${new_key[@]}" -days 3650 -subj "/CN=$name-ca" -keyout "$work/ca.key" -out "$work/ca.crt"
  kubectl -n "$namespace" create secret tls "$name-ca" --cert="$work/ca.crt" --key="$work/ca.key"
fi

echo "subjectAltName=DNS:$name.$namespace.svc" >"$work/extensions"
openssl req "${new_key[@]}" -subj "/CN=$name" -keyout "$work/tls.key" |
  openssl x509 -req -days 3650 -CA "$work/ca.crt" -CAkey "$work/ca.key" -CAcreateserial -extfile "$work/extensions" -out "$work/tls.crt"
kubectl -n "$namespace" create secret generic "$name-tls" --type=kubernetes.io/tls \
  --from-file="$work/ca.crt" --from-file="$work/tls.crt" --from-file="$work/tls.key" --dry-run=client -o yaml |
  kubectl apply --server-side --force-conflicts -f -

# By label, so that another adapter's APIService is never touched.
for service in $(kubectl get apiservice -l "app.kubernetes.io/name=$name" -o name); do
  kubectl patch "$service" --type=merge -p "{\"spec\":{\"caBundle\":\"$(openssl base64 -A -in "$work/ca.crt")\"}}"
done
