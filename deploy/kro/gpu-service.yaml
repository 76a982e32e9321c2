# Offers a GPUService: one small resource that expands to a Deployment, a Service,
# a disruption budget and an HPA. The node selectors are GKE's, which Autopilot
# needs to provision the right node; elsewhere, change them here.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: gpu-service
spec:
  schema:
    apiVersion: v1alpha1
    kind: GPUService
    spec:
      image: string | required=true
      port: integer | default=8000 minimum=1 maximum=65535
      gpuType: string | default="nvidia-l4"
      gpuCount: integer | default=1 minimum=1 maximum=16
      profile: string | default="inference" enum="inference,training,mixed,llm"
      minReplicas: integer | default=1 minimum=1
      maxReplicas: integer | default=10 minimum=1
      spot: boolean | default=false
  resources:
    - id: deployment
      template:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${schema.metadata.name}
        spec:
          # No replicas: the HPA owns that field.
          selector:
            matchLabels:
              app.kubernetes.io/name: ${schema.metadata.name}
          template:
            metadata:
              labels:
                app.kubernetes.io/name: ${schema.metadata.name}
            spec:
              nodeSelector: >-
                ${schema.spec.spot
                ? {"cloud.google.com/gke-accelerator": schema.spec.gpuType, "cloud.google.com/gke-spot": "true"}
                : {"cloud.google.com/gke-accelerator": schema.spec.gpuType}}
              tolerations:
                - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
              containers:
                - name: server
                  image: ${schema.spec.image}
                  ports:
                    - name: http
                      containerPort: ${schema.spec.port}
                  readinessProbe:
                    tcpSocket: {port: http}
                  resources:
                    limits:
                      nvidia.com/gpu: ${string(schema.spec.gpuCount)}
    - id: service
      template:
        apiVersion: v1
        kind: Service
        metadata:
          name: ${schema.metadata.name}
        spec:
          selector:
            app.kubernetes.io/name: ${schema.metadata.name}
          ports:
            - {name: http, port: 80, targetPort: http}
    - id: budget
      template:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata:
          name: ${schema.metadata.name}
        spec:
          maxUnavailable: 1
          selector:
            matchLabels:
              app.kubernetes.io/name: ${schema.metadata.name}
    - id: autoscaler
      template:
        apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata:
          name: ${schema.metadata.name}
        spec:
          scaleTargetRef:
            apiVersion: apps/v1
            kind: Deployment
            name: ${schema.metadata.name}
          minReplicas: ${schema.spec.minReplicas}
          maxReplicas: ${schema.spec.maxReplicas}
          metrics:
            # What "kubectl gpu autoscale" gives each profile, for pods of default priority.
            - type: Pods
              pods:
                metric:
                  name: '${schema.spec.profile == "llm" ? "gpu_demand" : "gpu_utilization"}'
                target:
                  type: AverageValue
                  averageValue: '${{"inference": "55", "training": "75", "mixed": "80", "llm": "70"}[schema.spec.profile]}'
          behavior:
            scaleUp:
              # gpu_demand gives the right size at once, so a slow climb would only delay it.
              stabilizationWindowSeconds: '${schema.spec.profile == "llm" ? 0 : 60}'
              policies: [{type: Pods, value: '${schema.spec.profile == "llm" ? schema.spec.maxReplicas : 2}', periodSeconds: 60}]
            scaleDown:
              stabilizationWindowSeconds: 300
              policies: [{type: Pods, value: 1, periodSeconds: 60}]
