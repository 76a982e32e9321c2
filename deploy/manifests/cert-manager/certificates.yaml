# Generated from the chart by hack/manifests.sh. Do not edit.
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: gpu-metrics-adapter-ca
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
spec:
  isCA: true
  commonName: gpu-metrics-adapter-ca
  secretName: gpu-metrics-adapter-root
  duration: 87600h
  privateKey:
    # With the same key, a renewed CA still verifies the certificate in use.
    rotationPolicy: Never
  issuerRef:
    name: gpu-metrics-adapter-self-signed
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: gpu-metrics-adapter
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
spec:
  secretName: gpu-metrics-adapter-tls
  dnsNames:
    - gpu-metrics-adapter.gpu-metrics-adapter.svc
  issuerRef:
    name: gpu-metrics-adapter-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: gpu-metrics-adapter-self-signed
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: gpu-metrics-adapter-ca
  labels:
    app.kubernetes.io/instance: gpu-metrics-adapter
    app.kubernetes.io/name: gpu-metrics-adapter
  namespace: gpu-metrics-adapter
spec:
  ca:
    secretName: gpu-metrics-adapter-root
