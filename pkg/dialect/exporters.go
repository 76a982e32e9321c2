package dialect

import (
	"slices"
	"strings"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

const (
	ratio = 100 // from 0-1 to percent
	mib   = 1 << 20
	milli = 0.001
)

// Builtin lists the known dialects. Where two report one device, the earlier wins:
// per-container shares come before whole-card values, and raw series before rules.
func Builtin() []Dialect {
	return slices.Concat(sharers(), nvidia(), otherVendors(), servers())
}

func has(label string) []Matcher { return []Matcher{{label, NotEqual, ""}} }

func is(label, value string) []Matcher { return []Matcher{{label, Equal, value}} }

func sharers() []Dialect {
	return []Dialect{{
		Name:   "hami",
		Layout: Layout{UUID: []string{"device_uuid"}, Share: []string{"vdevice_index"}},
		Series: []Series{
			// Despite its name this is 0-100.
			{Signal: gpu.Utilization, Name: "hami_container_device_utilization_ratio", Sharing: Shares, Overshoots: true, OfWholeCard: true},
			{Signal: gpu.MemoryUsed, Name: "hami_vgpu_memory_used_bytes", Sharing: Shares},
			{Signal: gpu.MemoryTotal, Name: "hami_vgpu_memory_limit_bytes", Sharing: Shares},
		},
	}, {
		Name: "hami-legacy",
		Layout: Layout{
			Owners: []Family{{"podnamespace", "podname", "ctrname"}},
			UUID:   []string{"deviceuuid"}, Share: []string{"vdeviceid"},
		},
		Series: []Series{
			{Signal: gpu.Utilization, Name: "Device_utilization_desc_of_container", Sharing: Shares, Overshoots: true, OfWholeCard: true},
			{Signal: gpu.MemoryUsed, Name: "vGPU_device_memory_usage_in_bytes", Sharing: Shares},
			{Signal: gpu.MemoryTotal, Name: "vGPU_device_memory_limit_in_bytes", Sharing: Shares},
		},
	}, {
		Name:  "tke",
		OptIn: true,
		Layout: Layout{
			Owners: []Family{{"exported_namespace", "pod_name", "container_name"}, {"namespace", "pod_name", "container_name"}},
			Index:  []string{"card"},
		},
		Series: []Series{
			{Signal: gpu.Utilization, Name: "pod_core_usage", Sharing: Shares},
			{Signal: gpu.Utilization, Name: "k8s_pod_rate_gpu_used_request", Sharing: Shares},
			{Signal: gpu.Utilization, Name: "gpu_core_usage", Match: has("card")},
			{Signal: gpu.MemoryUsed, Name: "pod_mem_usage", Scale: mib, Sharing: Shares},
			{Signal: gpu.MemoryUsed, Name: "k8s_pod_gpu_memory_used_bytes", Sharing: Shares},
			{Signal: gpu.MemoryUsed, Name: "gpu_mem_usage", Scale: mib, Match: has("card")},
			{Signal: gpu.MemoryFill, Name: "pod_mem_utilization_percentage", Sharing: Shares},
			{Signal: gpu.MemoryFill, Name: "k8s_pod_rate_gpu_memory_used_request", Sharing: Shares},
		},
	}}
}

func nvidia() []Dialect {
	layout := Layout{
		Owners: []Family{{"NamespaceName", "PodName", "ContainerName"}},
		UUID:   []string{"UUID"}, Index: []string{"gpu", "minor_number"}, Slice: []string{"GPU_I_ID"},
	}
	return []Dialect{
		{Name: "dcgm", MayBeRenamed: true, Layout: layout, Series: dcgm()},
		{Name: "dcgm-lowercase", Layout: layout, Series: lowerCase(dcgm())},
		{Name: "dcgm-1x", Layout: layout, Series: []Series{
			{Signal: gpu.Utilization, Name: "dcgm_gpu_utilization", Only: WholeOnly},
			{Signal: gpu.Utilization, Name: "dcgm_fi_prof_gr_engine_active", Scale: ratio, Only: SlicesOnly, Match: has("GPU_I_ID")},
			{Signal: gpu.MemoryUsed, Name: "dcgm_fb_used", Scale: mib},
			{Signal: gpu.MemoryFree, Name: "dcgm_fb_free", Scale: mib},
			{Signal: gpu.Temperature, Name: "dcgm_gpu_temp"},
			{Signal: gpu.Power, Name: "dcgm_power_usage"},
		}},
		{Name: "nvidia-gpu", Layout: layout, Series: []Series{
			{Signal: gpu.Utilization, Name: "nvidia_gpu_duty_cycle"},
			{Signal: gpu.MemoryUsed, Name: "nvidia_gpu_memory_used_bytes"},
			{Signal: gpu.MemoryTotal, Name: "nvidia_gpu_memory_total_bytes"},
			{Signal: gpu.Temperature, Name: "nvidia_gpu_temperature_celsius"},
			{Signal: gpu.Temperature, Name: "nvidia_gpu_temperature"},
			{Signal: gpu.Power, Name: "nvidia_gpu_power_usage_milliwatts", Scale: milli},
		}},
		// These names are so general that only the label shows they are about GPUs.
		{Name: "gke", Layout: Layout{UUID: []string{"accelerator_id"}}, Series: []Series{
			{Signal: gpu.Utilization, Name: "duty_cycle", Match: has("accelerator_id")},
			{Signal: gpu.Utilization, Name: "duty_cycle_gpu_node", Match: has("accelerator_id")},
			{Signal: gpu.MemoryUsed, Name: "memory_used", Match: has("accelerator_id")},
			{Signal: gpu.MemoryUsed, Name: "memory_used_gpu_node", Match: has("accelerator_id")},
			{Signal: gpu.MemoryTotal, Name: "memory_total", Match: has("accelerator_id")},
			{Signal: gpu.MemoryTotal, Name: "memory_total_gpu_node", Match: has("accelerator_id")},
		}},
		{Name: "hami-host", Layout: Layout{UUID: []string{"device_uuid", "deviceuuid"}}, Series: []Series{
			{Signal: gpu.Utilization, Name: "hami_host_gpu_utilization_ratio"},
			{Signal: gpu.Utilization, Name: "HostCoreUtilization"},
			{Signal: gpu.MemoryUsed, Name: "hami_host_gpu_memory_used_bytes"},
			{Signal: gpu.MemoryUsed, Name: "HostGPUMemoryUsage"},
		}},
		{Name: "nvidia-smi", Layout: Layout{UUID: []string{"uuid"}}, Series: []Series{
			{Signal: gpu.Utilization, Name: "nvidia_smi_utilization_gpu_ratio", Scale: ratio},
			{Signal: gpu.MemoryUsed, Name: "nvidia_smi_memory_used_bytes"},
			{Signal: gpu.MemoryTotal, Name: "nvidia_smi_memory_total_bytes"},
			{Signal: gpu.Temperature, Name: "nvidia_smi_temperature_gpu"},
			{Signal: gpu.Power, Name: "nvidia_smi_power_draw_watts"},
		}},
		{Name: "triton-gpu", Layout: Layout{UUID: []string{"gpu_uuid"}}, Series: []Series{
			{Signal: gpu.Utilization, Name: "nv_gpu_utilization", Scale: ratio},
			{Signal: gpu.MemoryUsed, Name: "nv_gpu_memory_used_bytes"},
			{Signal: gpu.MemoryTotal, Name: "nv_gpu_memory_total_bytes"},
			{Signal: gpu.Power, Name: "nv_gpu_power_usage"},
		}},
	}
}

// dcgm lists each field under its long-standing name, then under its name in DCGM 4.6.
func dcgm() []Series {
	return []Series{
		// On a slice GPU_UTIL is absent or a false 0; on a whole card the profiling series can stick at 0.
		{Signal: gpu.Utilization, Name: "DCGM_FI_DEV_GPU_UTIL", Only: WholeOnly, Sharing: CopiesOrShares},
		{Signal: gpu.Utilization, Name: "DCGM_FI_DEV_GPU_UTIL_RATIO", Only: WholeOnly, Sharing: CopiesOrShares}, // still 0-100
		{Signal: gpu.Utilization, Name: "DCGM_FI_PROF_GR_ENGINE_ACTIVE", Scale: ratio, Only: SlicesOnly, Match: has("GPU_I_ID")},
		{Signal: gpu.Utilization, Name: "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", Scale: ratio, Only: SlicesOnly, Match: has("GPU_I_ID")},
		// A query's label names match in one letter case only.
		{Signal: gpu.Utilization, Name: "DCGM_FI_PROF_GR_ENGINE_ACTIVE", Scale: ratio, Only: SlicesOnly, Match: has("gpu_i_id")},
		{Signal: gpu.Utilization, Name: "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", Scale: ratio, Only: SlicesOnly, Match: has("gpu_i_id")},
		{Signal: gpu.MemoryUsed, Name: "DCGM_FI_DEV_FB_USED", Scale: mib, Sharing: CopiesOrShares},
		{Signal: gpu.MemoryFree, Name: "DCGM_FI_DEV_FB_FREE", Scale: mib},
		{Signal: gpu.MemoryReserved, Name: "DCGM_FI_DEV_FB_RESERVED", Scale: mib},
		{Signal: gpu.MemoryTotal, Name: "DCGM_FI_DEV_FB_TOTAL", Scale: mib},
		{Signal: gpu.Temperature, Name: "DCGM_FI_DEV_GPU_TEMP"},
		{Signal: gpu.Temperature, Name: "DCGM_FI_DEV_GPU_TEMP_CELSIUS"},
		{Signal: gpu.Power, Name: "DCGM_FI_DEV_POWER_USAGE"},
		{Signal: gpu.Power, Name: "DCGM_FI_DEV_BOARD_POWER_WATTS"},
		{Signal: gpu.SMActivity, Name: "DCGM_FI_PROF_SM_ACTIVE", Scale: ratio},
		{Signal: gpu.SMActivity, Name: "DCGM_FI_PROF_SM_UTIL_RATIO", Scale: ratio},
		{Signal: gpu.TensorActivity, Name: "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", Scale: ratio},
		{Signal: gpu.TensorActivity, Name: "DCGM_FI_PROF_TENSOR_UTIL_RATIO", Scale: ratio},
		{Signal: gpu.MemoryBandwidth, Name: "DCGM_FI_PROF_DRAM_ACTIVE", Scale: ratio},
		{Signal: gpu.MemoryBandwidth, Name: "DCGM_FI_PROF_DRAM_UTIL_RATIO", Scale: ratio},
	}
}

// lowerCase is for pipelines that lower-case names. They may do the same to
// labels, so no matcher is sent and slices are told apart after the query.
func lowerCase(series []Series) []Series {
	var lower []Series
	for _, s := range series {
		s.Name, s.Match = strings.ToLower(s.Name), nil
		if !slices.ContainsFunc(lower, func(other Series) bool { return other.Name == s.Name }) {
			lower = append(lower, s)
		}
	}
	return lower
}

func otherVendors() []Dialect {
	amdLayout := Layout{UUID: []string{"gpu_uuid"}, Index: []string{"gpu_id"}, Share: []string{"gpu_partition_id"}}
	partitionLayout := Layout{UUID: amdLayout.UUID, Index: amdLayout.Index, Slice: amdLayout.Share}
	return []Dialect{
		{Name: "amd-partitions", Layout: partitionLayout, Series: []Series{amdPartition(""), amdPartition("amd_")}},
		{Name: "amd", Layout: amdLayout, Series: slices.Concat(amd(""), amd("amd_"))},
		{
			Name: "intel-xpum",
			Layout: Layout{
				Owners: []Family{{"kube_namespace", "kube_pod", "kube_container"}},
				UUID:   []string{"uuid"}, Index: []string{"pci_bdf"}, Slice: []string{"sub_dev"},
			},
			Series: []Series{
				{Signal: gpu.Utilization, Name: "xpum_engine_ratio", Scale: ratio},
				{Signal: gpu.MemoryUsed, Name: "xpum_memory_used_bytes"},
				{Signal: gpu.MemoryFill, Name: "xpum_memory_ratio", Scale: ratio},
				{Signal: gpu.Temperature, Name: "xpum_temperature_celsius", Match: []Matcher{{"location", Regexp, "gpu|"}}},
				{Signal: gpu.Power, Name: "xpum_power_watts"},
			},
		},
		// One series per kind of task: as copies, the busiest stands for the card.
		{Name: "intel-xpumd", Layout: Layout{Index: []string{"pci_bdf"}}, Series: []Series{
			{Signal: gpu.Utilization, Name: "hw_gpu_utilization_ratio", Scale: ratio, Match: has("pci_bdf"), Part: subdevice, Averaged: true},
			{Signal: gpu.MemoryUsed, Name: "hw_memory_usage_bytes", Match: has("pci_bdf"), Part: subdevice},
			{Signal: gpu.MemoryTotal, Name: "hw_memory_size_bytes", Match: has("pci_bdf"), Part: subdevice},
			// The GPU's own sensor, or else the hottest.
			{Signal: gpu.Temperature, Name: "hw_temperature_celsius", Match: append(has("pci_bdf"), is("hw_sensor_location", "gpu")...)},
			{Signal: gpu.Temperature, Name: "hw_temperature_celsius", Match: has("pci_bdf")},
			{Signal: gpu.Power, Name: "hw_power_watts", Match: has("pci_bdf"), Part: subdevice},
		}},
		// A NeuronCore counts as a device. Memory is reported for each runtime, and not for a core.
		{Name: "neuron", Layout: Layout{Index: []string{"neuroncore"}}, Series: []Series{
			{Signal: gpu.Utilization, Name: "neuroncore_utilization_ratio", Scale: ratio},
			{Signal: gpu.MemoryUsed, Name: "neuron_runtime_memory_used_bytes", Match: []Matcher{{"memory_location", NotEqual, "host"}}, Part: "runtime_tag"},
		}},
		{
			Name: "ascend",
			Layout: Layout{
				Owners: []Family{{"exported_namespace", "pod_name", "container_name"}, {"namespace", "pod_name", "container_name"}},
				UUID:   []string{"vdie_id"}, Index: []string{"id"},
			},
			Series: []Series{
				{Signal: gpu.Utilization, Name: "npu_chip_info_utilization"},
				{Signal: gpu.MemoryUsed, Name: "npu_chip_info_hbm_used_memory", Scale: mib},
				{Signal: gpu.MemoryTotal, Name: "npu_chip_info_hbm_total_memory", Scale: mib},
				{Signal: gpu.Temperature, Name: "npu_chip_info_temperature"},
				{Signal: gpu.Power, Name: "npu_chip_info_power"},
			},
		},
	}
}

// subdevice is a tile of an Intel card.
const subdevice = "com_intel_subdevice_id"

// partitionType matches by whether an AMD card is split. It is not if it is in SPX mode.
func partitionType(op Op) Matcher { return Matcher{"gpu_compute_partition_type", op, "(?i)[dtqc]px"} }

// amdPartition is a partition's own load, which comes as one series for each of its compute dies.
func amdPartition(prefix string) Series {
	notWhole := Matcher{"gpu_compute_partition_type", NotMatch, "(?i)spx|none"}
	return Series{
		Signal: gpu.Utilization, Name: prefix + "gpu_gfx_busy_instantaneous", Match: []Matcher{notWhole},
		Only: SlicesOnly, Part: "xcc_index", Averaged: true,
	}
}

func amd(prefix string) []Series {
	// The other partitions of a card report a false 0 for these.
	first := []Matcher{{"gpu_partition_id", Regexp, "0|NA|4294967295|"}}
	return []Series{
		{Signal: gpu.Utilization, Name: prefix + "gpu_gfx_activity", Match: append(first, partitionType(NotMatch))},
		{Signal: gpu.Utilization, Name: prefix + "gpu_gfx_activity", Match: append(first, partitionType(Regexp)), Unowned: true},
		{Signal: gpu.MemoryBandwidth, Name: prefix + "gpu_umc_activity", Match: first},
		{Signal: gpu.MemoryUsed, Name: prefix + "gpu_used_vram", Scale: mib},
		{Signal: gpu.MemoryFree, Name: prefix + "gpu_free_vram", Scale: mib},
		{Signal: gpu.MemoryTotal, Name: prefix + "gpu_total_vram", Scale: mib},
		{Signal: gpu.Temperature, Name: prefix + "gpu_junction_temperature", Match: first, ZeroIsAbsent: true},
		{Signal: gpu.Temperature, Name: prefix + "gpu_edge_temperature", Match: first, ZeroIsAbsent: true},
		{Signal: gpu.Power, Name: prefix + "gpu_power_usage", Match: first, ZeroIsAbsent: true},
		{Signal: gpu.Power, Name: prefix + "gpu_package_power", Match: first, ZeroIsAbsent: true},
	}
}
