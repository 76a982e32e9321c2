# Each alert stays quiet, and then fires with the labels that route it.
rule_files: [../../deploy/charts/gpu-metrics-adapter/files/alerts.yaml]
group_eval_order: [gpu-readings, gpu-devices, gpu-metrics-adapter, gpu-autoscaling]
tests:
  - name: an alert carries what the person on call needs
    interval: 1m
    input_series:
      - series: 'DCGM_FI_DEV_GPU_UTIL{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 95x10
    alert_rule_test:
      - alertname: HighGPUUtilization
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: c, node: "n", namespace: team, pod: web-7d9f8c6b5-bcdfg}
            exp_annotations:
              summary: GPU utilization is 95% on n.
              threshold: over 90% for 5 minutes
              likely_cause: The workload has too few replicas, or is a training job or LLM server that is always busy.
              runbook_url: https://github.com/gpu-metrics-adapter/gpu-metrics-adapter/blob/main/docs/runbook.md#highgpuutilization

  - name: high utilization names the workload, and ignores garbage
    interval: 1m
    input_series:
      - series: 'DCGM_FI_DEV_GPU_UTIL{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 90x9 95x10
      - series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="n",UUID="b"}'
        values: 4294967295x20
    promql_expr_test:
      - expr: ALERTS{alertname="HighGPUUtilization",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="HighGPUUtilization",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="HighGPUUtilization",alertstate="firing",severity="warning",cluster="c",namespace="team",node="n",pod="web-7d9f8c6b5-bcdfg"}'
            value: 1

  - name: a busy MIG slice with no pod
    interval: 1m
    input_series:
      - series: 'DCGM_FI_PROF_GR_ENGINE_ACTIVE{hostname="n",UUID="a",GPU_I_ID="1",namespace="mon",pod="nvidia-dcgm-exporter-x"}'
        values: 0.95x10
    promql_expr_test:
      - expr: ALERTS{alertname="HighGPUUtilization",alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: ALERTS{alertname="HighGPUUtilization",alertstate="firing"}
        eval_time: 5m
        exp_samples:
          - labels: 'ALERTS{alertname="HighGPUUtilization",alertstate="firing",severity="warning",node="n"}'
            value: 1

  - name: preallocated memory is not full
    interval: 1m
    input_series:
      - series: 'DCGM_FI_DEV_FB_USED{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 95x14 99x15
      - series: 'DCGM_FI_DEV_FB_FREE{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 5x14 1x15
    promql_expr_test:
      - expr: ALERTS{alertname="GPUMemoryNearlyFull",alertstate="firing"}
        eval_time: 24m
        exp_samples: []
      - expr: ALERTS{alertname="GPUMemoryNearlyFull",alertstate="firing"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUMemoryNearlyFull",alertstate="firing",severity="warning",cluster="c",namespace="team",node="n",pod="web-7d9f8c6b5-bcdfg"}'
            value: 1

  - name: per-process memory is paired by device
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_FB_USED{Hostname="n",UUID="a",namespace="team",pod="one",pod_uid="1"}', values: 60x15}
      - {series: 'DCGM_FI_DEV_FB_USED{Hostname="n",UUID="a",namespace="team",pod="two",pod_uid="2"}', values: 38x15}
      - {series: 'DCGM_FI_DEV_FB_USED{Hostname="n",UUID="a"}', values: 99x15}
      - {series: 'DCGM_FI_DEV_FB_FREE{Hostname="n",UUID="a",namespace="team",pod="one"}', values: 1x15}
      - {series: 'DCGM_FI_DEV_FB_FREE{Hostname="n",UUID="a",namespace="team",pod="two"}', values: 1x15}
      - {series: 'DCGM_FI_DEV_FB_USED{Hostname="n",UUID="b",namespace="team",pod="small",pod_uid="3"}', values: 25x15}
      - {series: 'DCGM_FI_DEV_FB_FREE{Hostname="n",UUID="b",namespace="team",pod="small"}', values: 75x15}
    promql_expr_test:
      - expr: max by (pod) (gpu:device_reading:max{signal="memory"})
        eval_time: 1m
        exp_samples:
          - {labels: '{pod="one"}', value: 99}
          - {labels: '{pod="two"}', value: 99}
          - {labels: '{pod="small"}', value: 25}

  - name: the external API is unavailable, and that of metrics-server is not ours to watch
    interval: 1m
    input_series:
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.external.metrics.k8s.io"}', values: 1x10}
      - {series: 'aggregator_unavailable_apiservice{name="v1beta1.metrics.k8s.io"}', values: 1x10}
    promql_expr_test:
      - expr: count by (name) (ALERTS{alertname="CustomMetricsAPIUnavailable",alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{name="v1beta1.external.metrics.k8s.io"}', value: 1}

  - name: overheating
    interval: 1m
    input_series:
      - series: 'DCGM_FI_DEV_GPU_TEMP{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 345x9 90x10
    promql_expr_test:
      - expr: ALERTS{alertname="GPUOverheating",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="GPUOverheating",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUOverheating",alertstate="firing",severity="critical",cluster="c",namespace="team",node="n",pod="web-7d9f8c6b5-bcdfg",gpu="0"}'
            value: 1

  - name: an XID code is news for half an hour
    interval: 1m
    input_series:
      - series: 'DCGM_FI_DEV_XID_ERRORS{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 0x39 79x50
    promql_expr_test:
      - expr: ALERTS{alertname="GPUXIDError",alertstate="firing"}
        eval_time: 39m
        exp_samples: []
      - expr: ALERTS{alertname="GPUXIDError",alertstate="firing"}
        eval_time: 41m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUXIDError",alertstate="firing",severity="critical",cluster="c",namespace="team",node="n",pod="web-7d9f8c6b5-bcdfg",gpu="0"}'
            value: 1
      - expr: ALERTS{alertname="GPUXIDError",alertstate="firing"}
        eval_time: 75m
        exp_samples: []

  - name: frozen
    interval: 1m
    input_series:
      - series: 'DCGM_FI_DEV_POWER_USAGE{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 100+1x19 70.123x40
    promql_expr_test:
      - expr: ALERTS{alertname="GPUExporterFrozen",alertstate="firing"}
        eval_time: 40m
        exp_samples: []
      - expr: ALERTS{alertname="GPUExporterFrozen",alertstate="firing"}
        eval_time: 55m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUExporterFrozen",alertstate="firing",severity="warning",cluster="c",node="n"}'
            value: 1

  - name: above its own past
    interval: 5m
    input_series:
      - series: 'DCGM_FI_DEV_GPU_UTIL{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 40x299 60x20
    promql_expr_test:
      - expr: ALERTS{alertname="GPUUtilizationAboveBaseline",alertstate="firing"}
        eval_time: 25h
        exp_samples: []
      - expr: ALERTS{alertname="GPUUtilizationAboveBaseline",alertstate="firing"}
        eval_time: 26h
        exp_samples:
          - labels: 'ALERTS{alertname="GPUUtilizationAboveBaseline",alertstate="firing",severity="info",cluster="c",namespace="team",workload="web"}'
            value: 1

  - name: old data
    interval: 1m
    input_series:
      - series: 'gpu_metrics_adapter_data_age_seconds{signal="utilization",cluster="c",namespace="a",pod="adapter"}'
        values: 20x9 200x10
    promql_expr_test:
      - expr: ALERTS{alertname="GPUMetricsAdapterStale",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="GPUMetricsAdapterStale",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUMetricsAdapterStale",alertstate="firing",severity="critical",cluster="c",namespace="a",pod="adapter"}'
            value: 1

  - name: no data yet
    interval: 1m
    input_series:
      - series: 'gpu_metrics_adapter_backend_up{signal="power",cluster="c",namespace="a",pod="adapter"}'
        values: 1x9 0x10
    promql_expr_test:
      - expr: ALERTS{alertname="GPUMetricsAdapterStale",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="GPUMetricsAdapterStale",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUMetricsAdapterStale",alertstate="firing",severity="critical",cluster="c",namespace="a",pod="adapter"}'
            value: 1

  - name: bad config
    interval: 1m
    input_series:
      - series: 'gpu_metrics_adapter_config_valid{cluster="c",namespace="a",pod="adapter"}'
        values: 1x9 0x10
    promql_expr_test:
      - expr: ALERTS{alertname="GPUMetricsAdapterBadConfig",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="GPUMetricsAdapterBadConfig",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUMetricsAdapterBadConfig",alertstate="firing",severity="warning",cluster="c",namespace="a",pod="adapter"}'
            value: 1

  - name: a flood of series
    interval: 1m
    input_series:
      - series: 'gpu_metrics_adapter_series_floods{cluster="c",pod="adapter",signal="requests_waiting"}'
        values: 0x9 1x10
    promql_expr_test:
      - expr: ALERTS{alertname="GPUMetricsAdapterSeriesFlood",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="GPUMetricsAdapterSeriesFlood",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUMetricsAdapterSeriesFlood",alertstate="firing",severity="warning",cluster="c",signal="requests_waiting"}'
            value: 1

  - name: unavailable
    interval: 1m
    input_series:
      - series: 'aggregator_unavailable_apiservice{name="v1beta2.custom.metrics.k8s.io"}'
        values: 0x9 1x10
      - series: 'aggregator_unavailable_apiservice{name="v1.other"}'
        values: 1x20
    promql_expr_test:
      - expr: ALERTS{alertname="CustomMetricsAPIUnavailable",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="CustomMetricsAPIUnavailable",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="CustomMetricsAPIUnavailable",alertstate="firing",severity="critical",name="v1beta2.custom.metrics.k8s.io"}'
            value: 1

  - name: a silent exporter
    interval: 1m
    input_series:
      - series: 'kube_node_status_allocatable{cluster="c",node="n",resource="nvidia_com_gpu"}'
        values: 8x40
      - series: 'kube_node_status_allocatable{cluster="c",node="cpu",resource="cpu"}'
        values: 8x40
      - series: 'DCGM_FI_DEV_GPU_UTIL{cluster="c",Hostname="n",gpu="0",UUID="a",namespace="mon",pod="dcgm-exporter-x",exported_namespace="team",exported_pod="web-7d9f8c6b5-bcdfg"}'
        values: 5x14 stale
    promql_expr_test:
      - expr: ALERTS{alertname="GPUExporterSilent",alertstate="firing"}
        eval_time: 20m
        exp_samples: []
      - expr: ALERTS{alertname="GPUExporterSilent",alertstate="firing"}
        eval_time: 27m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUExporterSilent",alertstate="firing",severity="warning",cluster="c",node="n"}'
            value: 1

  - name: at the maximum
    interval: 1m
    input_series:
      - series: 'kube_horizontalpodautoscaler_spec_target_metric{cluster="c",namespace="team",horizontalpodautoscaler="gpu",metric_name="gpu_utilization"}'
        values: 70x90
      - series: 'kube_horizontalpodautoscaler_spec_target_metric{cluster="c",namespace="team",horizontalpodautoscaler="cpu",metric_name="cpu"}'
        values: 70x90
      - series: 'kube_horizontalpodautoscaler_status_current_replicas{cluster="c",namespace="team",horizontalpodautoscaler="gpu"}'
        values: 9x9 10x30
      - series: 'kube_horizontalpodautoscaler_spec_max_replicas{cluster="c",namespace="team",horizontalpodautoscaler="gpu"}'
        values: 10x40
      - series: 'kube_horizontalpodautoscaler_spec_min_replicas{cluster="c",namespace="team",horizontalpodautoscaler="gpu"}'
        values: 1x40
      - series: 'kube_horizontalpodautoscaler_status_current_replicas{cluster="c",namespace="team",horizontalpodautoscaler="cpu"}'
        values: 9x9 10x30
      - series: 'kube_horizontalpodautoscaler_spec_max_replicas{cluster="c",namespace="team",horizontalpodautoscaler="cpu"}'
        values: 10x40
      - series: 'kube_horizontalpodautoscaler_spec_min_replicas{cluster="c",namespace="team",horizontalpodautoscaler="cpu"}'
        values: 1x40
    promql_expr_test:
      - expr: ALERTS{alertname="GPUAutoscalerAtMaximum",alertstate="firing"}
        eval_time: 24m
        exp_samples: []
      - expr: ALERTS{alertname="GPUAutoscalerAtMaximum",alertstate="firing"}
        eval_time: 25m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUAutoscalerAtMaximum",alertstate="firing",severity="warning",cluster="c",namespace="team",horizontalpodautoscaler="gpu"}'
            value: 1

  - name: a ramp up and down is not flapping
    interval: 1m
    input_series:
      - series: 'kube_horizontalpodautoscaler_spec_target_metric{cluster="c",namespace="team",horizontalpodautoscaler="gpu",metric_name="gpu_utilization"}'
        values: 70x90
      - series: 'kube_horizontalpodautoscaler_spec_target_metric{cluster="c",namespace="team",horizontalpodautoscaler="cpu",metric_name="cpu"}'
        values: 70x90
      - series: 'kube_horizontalpodautoscaler_status_desired_replicas{cluster="c",namespace="team",horizontalpodautoscaler="gpu"}'
        values: 1+1x12 12-1x9 3x3 9 3 9 3 9 3 9 3 9 3
    promql_expr_test:
      - expr: ALERTS{alertname="GPUAutoscalerFlapping",alertstate="firing"}
        eval_time: 30m
        exp_samples: []
      - expr: ALERTS{alertname="GPUAutoscalerFlapping",alertstate="firing"}
        eval_time: 36m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUAutoscalerFlapping",alertstate="firing",severity="warning",cluster="c",namespace="team",horizontalpodautoscaler="gpu"}'
            value: 1

  - name: pending
    interval: 1m
    input_series:
      - series: 'kube_pod_status_phase{cluster="c",namespace="team",pod="gpu",phase="Pending"}'
        values: 1x20
      - series: 'kube_pod_status_phase{cluster="c",namespace="team",pod="cpu",phase="Pending"}'
        values: 1x20
      - series: 'kube_pod_container_resource_requests{cluster="c",namespace="team",pod="gpu",resource="nvidia_com_gpu"}'
        values: 1x20
      - series: 'kube_pod_container_resource_requests{cluster="c",namespace="team",pod="cpu",resource="cpu"}'
        values: 1x20
    promql_expr_test:
      - expr: ALERTS{alertname="GPUPodsPending",alertstate="firing"}
        eval_time: 14m
        exp_samples: []
      - expr: ALERTS{alertname="GPUPodsPending",alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - labels: 'ALERTS{alertname="GPUPodsPending",alertstate="firing",severity="warning",cluster="c",namespace="team",pod="gpu"}'
            value: 1

  - name: an HPA's own record, from two replicas of the adapter
    interval: 1m
    input_series:
      - {series: 'gpu_metrics_adapter_hpa_replicas{pod="a",hpa_namespace="team",hpa="web",size="current"}', values: 3x4 5x30}
      - {series: 'gpu_metrics_adapter_hpa_replicas{pod="b",hpa_namespace="team",hpa="web",size="current"}', values: 3x4 5x30}
      - {series: 'gpu_metrics_adapter_hpa_replicas{pod="a",hpa_namespace="team",hpa="web",size="max"}', values: 5x35}
      - {series: 'gpu_metrics_adapter_hpa_replicas{pod="a",hpa_namespace="team",hpa="web",size="min"}', values: 1x35}
      - {series: 'gpu_metrics_adapter_hpa_target{pod="a",hpa_namespace="team",hpa="web",metric="m"}', values: 70x35}
      - {series: 'gpu_metrics_adapter_hpa_value{pod="b",hpa_namespace="team",hpa="web",metric="m"}', values: 90x4 stale}
      - {series: 'gpu_metrics_adapter_hpa_target{pod="a",hpa_namespace="team",hpa="paused",metric="m"}', values: 70x35}
      - {series: 'gpu_metrics_adapter_hpa_limited{pod="a",hpa_namespace="team",hpa="paused",reason="ScalingDisabled"}', values: 1x35}
      - {series: 'gpu_metrics_adapter_hpa_misconfigured{pod="a",hpa_namespace="team",hpa="web",metric="m",reason="SumWithValue"}', values: _x10 1x25}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 19m
        exp_samples: []
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="GPUAutoscalerAtMaximum",namespace="team"}', value: 1}
          - {labels: '{alertname="GPUAutoscalerHasNoValue",namespace="team"}', value: 1}
          - {labels: '{alertname="GPUAutoscalerMisconfigured",namespace="team"}', value: 1}

  - name: a night's sleep, a start of 10 minutes and a day at one pod
    interval: 1m
    input_series:
      - {series: 'gpu_metrics_adapter_hpa_replicas{hpa_namespace="ml",hpa="chat",size="current"}', values: 0x60 1x60}
      - {series: 'gpu_metrics_adapter_hpa_replicas{hpa_namespace="ml",hpa="chat",size="min"}', values: 0x120}
      - {series: 'gpu_metrics_adapter_hpa_replicas{hpa_namespace="ml",hpa="chat",size="max"}', values: 1x120}
      - {series: 'gpu_metrics_adapter_hpa_target{hpa_namespace="ml",hpa="chat",metric="gateway_requests"}', values: 10x120}
      - {series: 'gpu_metrics_adapter_hpa_value{hpa_namespace="ml",hpa="chat",metric="gateway_requests"}', values: 0x60 3x60}
      - {series: 'gpu_metrics_adapter_hpa_target{hpa_namespace="ml",hpa="chat",metric="gpu_utilization"}', values: 70x120}
      - {series: 'gpu_metrics_adapter_hpa_value{hpa_namespace="ml",hpa="chat",metric="gpu_utilization"}', values: _x70 50x50}
      # The last GPU node has gone too.
      - {series: 'gpu_metrics_adapter_data_age_seconds{pod="a",signal="utilization"}', values: 200x65 10x55}
      - {series: 'gpu_metrics_adapter_pods_served{pod="a",metric="gpu_utilization"}', values: 0x70 1x50}
      - {series: 'gpu_metrics_adapter_pods_omitted{pod="a",metric="gpu_utilization",reason="NotRunning"}', values: _x60 1x5 stale}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 2h
        exp_samples: []

  - name: a workload that nothing can wake, and GPU pods with old data
    interval: 1m
    input_series:
      - {series: 'gpu_metrics_adapter_hpa_replicas{hpa_namespace="ml",hpa="chat",size="current"}', values: 0x30}
      - {series: 'gpu_metrics_adapter_hpa_target{hpa_namespace="ml",hpa="chat",metric="gpu_demand"}', values: 70x30}
      - {series: 'gpu_metrics_adapter_hpa_value{hpa_namespace="ml",hpa="chat",metric="gpu_load_forecast"}', values: 0x30}
      - {series: 'gpu_metrics_adapter_data_age_seconds{pod="a",signal="utilization"}', values: 200x30}
      - {series: 'gpu_metrics_adapter_pods_served{pod="a",metric="gpu_utilization"}', values: 0x30}
      - {series: 'gpu_metrics_adapter_pods_omitted{pod="a",metric="gpu_utilization",reason="Stale"}', values: 2x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="GPUAutoscalerHasNoValue"}', value: 1}
          - {labels: '{alertname="GPUMetricsAdapterStale"}', value: 1}
