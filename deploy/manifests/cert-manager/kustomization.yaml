# cert-manager issues and renews the certificate. Beside another adapter, use ../coexist as the base.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
  - certificates.yaml
patches:
  - target: {kind: APIService}
    patch: |
      - op: add
        path: /metadata/annotations
        value: {cert-manager.io/inject-ca-from: gpu-metrics-adapter/gpu-metrics-adapter}
