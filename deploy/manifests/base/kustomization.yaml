# The serving certificate comes from ../make-certificate.sh, or from the cert-manager overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - adapter.yaml
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/args/0
        value: --prometheus-url=http://prometheus-operated.monitoring.svc:9090
images:
  - name: gpu-metrics-adapter
    newName: gpu-metrics-adapter # where you pushed it
