# A plain Prometheus rules file, and the source of the chart's PrometheusRule.
# The GPU rules read dcgm-exporter. Those in the last group need kube-state-metrics.
groups:
  - name: gpu-readings
    rules:
      # One series per device and signal, with the workload's labels whatever the
      # scrape layout, and without impossible values. A free GPU has no pod.
      # With per-process metrics, FB_USED has a series for each pod, with more labels than FB_FREE.
      # So the two are paired by device, and the largest FB_USED is the device's total.
      - record: gpu:device_reading:max
        expr: |
          max by (signal, cluster, node, namespace, pod, workload, gpu, UUID, GPU_I_ID) (
            label_replace(label_replace(label_replace(
            label_replace(label_join(label_replace(label_join(label_replace(label_join(
                 label_replace(DCGM_FI_DEV_GPU_UTIL{GPU_I_ID=""} <= 100, "signal", "utilization", "", "")
              or label_replace(100 * DCGM_FI_PROF_GR_ENGINE_ACTIVE{GPU_I_ID!=""} <= 100, "signal", "utilization", "", "")
              or label_replace(100 - 100 * DCGM_FI_DEV_FB_FREE / (
                   DCGM_FI_DEV_FB_FREE + on (cluster, instance, UUID, gpu, GPU_I_ID) group_left ()
                   max by (cluster, instance, UUID, gpu, GPU_I_ID) (DCGM_FI_DEV_FB_USED)
                 ) <= 100, "signal", "memory", "", "")
              or label_replace(DCGM_FI_DEV_GPU_TEMP <= 150, "signal", "temperature", "", "")
              or label_replace(DCGM_FI_DEV_POWER_USAGE <= 5000, "signal", "power", "", "")
              or label_replace(DCGM_FI_DEV_XID_ERRORS, "signal", "xid", "", ""),
              "node", ";", "node", "Hostname", "hostname"), "node", "$1", "node", ";*([^;]*).*"),
              "namespace", ";", "exported_namespace", "pod_namespace", "namespace"), "namespace", "$1", "namespace", ";*([^;]*).*"),
              "pod", ";", "exported_pod", "pod_name", "pod"), "pod", "$1", "pod", ";*([^;]*).*"),
              "namespace", "", "pod", ".*dcgm-exporter.*"), "pod", "", "pod", ".*dcgm-exporter.*"),
              "workload", "$1", "pod", "(.+?)(?:(?:-[b-df-hj-np-tv-xz24-9]{6,10})?-[b-df-hj-np-tv-xz24-9]{5}|-[0-9]+)?")
          )
      - record: gpu:workload_utilization:avg
        expr: avg by (cluster, namespace, workload) (gpu:device_reading:max{signal="utilization", workload!=""})

  - name: gpu-devices
    rules:
      - alert: HighGPUUtilization
        expr: avg by (cluster, node, namespace, pod) (gpu:device_reading:max{signal="utilization"}) > 90
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: GPU utilization is {{ $value | printf "%.0f" }}% on {{ $labels.node }}.
          threshold: over 90% for 5 minutes
          likely_cause: The workload has too few replicas, or is a training job or LLM server that is always busy.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#highgpuutilization
      - alert: GPUMemoryNearlyFull
        expr: max by (cluster, node, namespace, pod) (gpu:device_reading:max{signal="memory"}) > 97
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: GPU memory is {{ $value | printf "%.0f" }}% full on {{ $labels.node }}.
          threshold: over 97% for 10 minutes
          likely_cause: The batch or context is too large for the card, or memory is leaking.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpumemorynearlyfull
      - alert: GPUOverheating
        expr: max by (cluster, node, namespace, pod, gpu) (gpu:device_reading:max{signal="temperature"}) > 85
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.node }} is at {{ $value | printf "%.0f" }} °C.
          threshold: over 85 °C for 5 minutes
          likely_cause: A fan has failed, or the airflow is blocked or too warm.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuoverheating
      # The field holds the last error's code, which stays; only a change is news.
      - alert: GPUXIDError
        expr: |
          max by (cluster, node, namespace, pod, gpu) (
            gpu:device_reading:max{signal="xid"} > 0
            unless on (cluster, UUID, GPU_I_ID) (
                 max by (cluster, UUID, GPU_I_ID) (gpu:device_reading:max{signal="xid"})
              == max by (cluster, UUID, GPU_I_ID) (gpu:device_reading:max{signal="xid"} offset 30m)
            )
          )
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.node }} reported XID {{ $value }}.
          threshold: a new error code in the last 30 minutes
          likely_cause: Codes 13, 31 and 43 point to the application; 48, 63, 64, 74 and 79 to the hardware.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuxiderror
      - alert: GPUExporterFrozen
        expr: |
          max by (cluster, node) (changes(gpu:device_reading:max{signal="power"}[15m])) == 0
          and on (cluster, node) gpu:device_reading:max{signal="power"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The GPU readings of {{ $labels.node }} look fresh but do not change.
          threshold: the same power reading on every GPU for 15 minutes
          likely_cause: DCGM has hung, and the exporter repeats its last values.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuexporterfrozen
      - alert: GPUUtilizationAboveBaseline
        expr: |
          avg_over_time(gpu:workload_utilization:avg[15m])
            > 10 + quantile_over_time(0.95, gpu:workload_utilization:avg[1w] offset 1h)
          and gpu:workload_utilization:avg offset 1d
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.workload }} is unusually busy, at {{ $value | printf \"%.0f\" }}%."
          threshold: 10 points over its own 95th percentile of the past week, for 15 minutes
          likely_cause: Traffic has grown, a release is slower, or the autoscaler is held back.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuutilizationabovebaseline

  - name: gpu-metrics-adapter
    rules:
      # With no GPU pod there may be no GPU node either, and then no new data is due.
      - alert: GPUMetricsAdapterStale
        expr: |
          max by (cluster, namespace, pod) (gpu_metrics_adapter_data_age_seconds{signal="utilization"}) > 120
          unless on (cluster, namespace, pod) (
            gpu_metrics_adapter_pods_served{metric="gpu_utilization"} == 0
            unless on (cluster, namespace, pod) gpu_metrics_adapter_pods_omitted{metric="gpu_utilization", reason!="NotRunning"}
          )
          or min by (cluster, namespace, pod) (gpu_metrics_adapter_backend_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} has no fresh data, so GPU HPAs are holding their counts."
          threshold: polls failing, or data over 2 minutes old, for 5 minutes
          likely_cause: Prometheus is unreachable, refuses the adapter, or no longer scrapes the exporters.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpumetricsadapterstale
      - alert: GPUMetricsAdapterBadConfig
        expr: |
          min by (cluster, namespace, pod) (gpu_metrics_adapter_config_valid) == 0
          or min by (cluster, namespace, pod) (gpu_metrics_adapter_rules_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} runs on its last good config, and would not start again."
          threshold: a bad config file for 5 minutes
          likely_cause: The last edit has a mistake; the pod's log names the line.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpumetricsadapterbadconfig
      - alert: GPUMetricsAdapterSeriesFlood
        expr: max by (cluster, signal) (gpu_metrics_adapter_series_floods) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod or a namespace exports too many series of {{ $labels.signal }}, and has no value.
          threshold: over 10,000 series of one name in a pod, or 150,000 in a namespace, for 5 minutes
          likely_cause: A label has a new value for each user or request; the adapter's log names the pod.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpumetricsadapterseriesflood
      # A sleeping workload needs only the metric that wakes it.
      - alert: GPUAutoscalerHasNoValue
        expr: |
          label_replace(
            max by (cluster, hpa_namespace, hpa, metric) (gpu_metrics_adapter_hpa_target)
            unless max by (cluster, hpa_namespace, hpa, metric) (gpu_metrics_adapter_hpa_value)
            unless on (cluster, hpa_namespace, hpa) gpu_metrics_adapter_hpa_limited{reason="ScalingDisabled"}
            unless on (cluster, hpa_namespace, hpa) (
              gpu_metrics_adapter_hpa_replicas{size="current"} == 0
              and on (cluster, hpa_namespace, hpa) gpu_metrics_adapter_hpa_value{metric!="gpu_load_forecast"}
            )
          , "namespace", "$1", "hpa_namespace", "(.*)")
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.hpa }} gets no {{ $labels.metric }}, so it cannot follow its load."
          threshold: no value for 20 minutes
          likely_cause: Its pods are not Ready, their series are missing, or the HPA has a typo.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuautoscalerhasnovalue
      - alert: GPUAutoscalerMisconfigured
        expr: |
          label_replace(
            max by (cluster, hpa_namespace, hpa, metric, reason) (gpu_metrics_adapter_hpa_misconfigured)
          , "namespace", "$1", "hpa_namespace", "(.*)")
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.hpa }} looks healthy, but scales wrongly on {{ $labels.metric }}."
          threshold: a known mistake for 10 minutes
          likely_cause: The type of its target does not suit the value, or it scales an LLM server on utilization.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuautoscalermisconfigured
      # kube-apiserver exports this one.
      - alert: CustomMetricsAPIUnavailable
        expr: max by (cluster, name) (aggregator_unavailable_apiservice{name=~".*[.](custom|external)[.]metrics[.]k8s[.]io"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} is unavailable, which stops HPAs and blocks namespace deletion."
          threshold: unavailable for 5 minutes
          likely_cause: No adapter pod is Ready, the control plane cannot reach it, or its certificate is not trusted.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#custommetricsapiunavailable

  - name: gpu-autoscaling
    rules:
      - alert: GPUExporterSilent
        expr: |
          max by (cluster, node) (kube_node_status_allocatable{resource=~"nvidia_com_(gpu|mig).*"}) > 0
          unless on (cluster, node) gpu:device_reading:max
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has GPUs but no readings, so its pods have no values."
          threshold: no series for 10 minutes
          likely_cause: The exporter is not running there, is not scraped, or lacks NODE_NAME.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuexportersilent
      - record: gpu:autoscaler:info
        expr: |
          group by (cluster, namespace, horizontalpodautoscaler) (
            kube_horizontalpodautoscaler_spec_target_metric{metric_name=~"gpu_.*|inference_.*"}
          )
      # The adapter's own series have the sizes of the HPAs on its metrics. kube-state-metrics stands in if it is not scraped.
      - record: gpu:autoscaler:replicas
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler, size) (
            label_replace(label_replace(gpu_metrics_adapter_hpa_replicas, "namespace", "$1", "hpa_namespace", "(.*)"), "horizontalpodautoscaler", "$1", "hpa", "(.*)")
          )
      # A workload that goes between 0 and 1 is at its maximum whenever it is awake.
      - alert: GPUAutoscalerAtMaximum
        expr: |
          max without (size) (gpu:autoscaler:replicas{size="current"})
          >= max without (size) (gpu:autoscaler:replicas{size="max"} > ignoring (size) clamp_min(gpu:autoscaler:replicas{size="min"}, 1))
          or
          max by (cluster, namespace, horizontalpodautoscaler) (kube_horizontalpodautoscaler_status_current_replicas)
          >= max by (cluster, namespace, horizontalpodautoscaler) (kube_horizontalpodautoscaler_spec_max_replicas > clamp_min(kube_horizontalpodautoscaler_spec_min_replicas, 1))
          and gpu:autoscaler:info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.horizontalpodautoscaler }} is at its maximum of {{ $value }} replicas."
          threshold: at maxReplicas for 15 minutes
          likely_cause: Load has outgrown maxReplicas, or the metric does not fall as replicas are added.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuautoscaleratmaximum
      # The inner series is 1 or -1 in each minute with a step, so its changes are the turns.
      - alert: GPUAutoscalerFlapping
        expr: |
          max by (cluster, namespace, horizontalpodautoscaler) (
            changes((sgn(
              kube_horizontalpodautoscaler_status_desired_replicas - kube_horizontalpodautoscaler_status_desired_replicas offset 1m
            ) != 0)[1h:1m]) >= 7
          )
          and gpu:autoscaler:info
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.horizontalpodautoscaler }} keeps scaling up and down."
          threshold: 7 changes of direction within an hour
          likely_cause: The window or the scale-down stabilization is short for how the load varies.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpuautoscalerflapping
      - alert: GPUPodsPending
        expr: |
          max by (cluster, namespace, pod) (kube_pod_status_phase{phase="Pending"}) == 1
          and on (cluster, namespace, pod) kube_pod_container_resource_requests{resource=~".*(gpu|nvidia_com_mig).*"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} asks for a GPU and has not started."
          threshold: Pending for 15 minutes
          likely_cause: No GPU is free, or a node selector or a missing toleration keeps it off the GPU nodes.
          runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#gpupodspending
