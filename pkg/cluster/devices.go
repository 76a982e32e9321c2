package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxDevices keeps an absurd limit from overflowing the count.
const maxDevices = 1 << 16

func (p *Pod) readDevices(pod *corev1.Pod) {
	spec := &pod.Spec
	for i := range spec.Containers {
		p.readLimits(spec.Containers[i].Resources.Limits)
	}
	for i := range spec.InitContainers {
		p.readLimits(spec.InitContainers[i].Resources.Limits)
	}
	p.readFraction(pod.Annotations)
	if slices.ContainsFunc(spec.ResourceClaims, isWorkloadsClaim) {
		p.HoldsDevice = true
		p.WantsGPU = true
		p.Devices = 0 // a claim does not say how many
	}
}

// readFraction knows the pods of KAI Scheduler and Run:ai, which ask by annotation. Another pod holds the card for them.
func (p *Pod) readFraction(annotations map[string]string) {
	if annotations["gpu-fraction"] == "" && annotations["gpu-memory"] == "" {
		return
	}
	p.HoldsDevice = true
	p.WantsGPU = true
	if fraction, err := strconv.ParseFloat(annotations["gpu-fraction"], 32); err == nil && fraction > 0 {
		p.CardPercent = float32(min(100, 100*fraction))
	}
}

// monitorTemplates begin the names of gpu-operator's claims with admin access. Those see every GPU and use none.
// A pod does not show that access itself.
var monitorTemplates = []string{"nvidia-dcgm", "nvidia-dra-validator"}

func isWorkloadsClaim(claim corev1.PodResourceClaim) bool {
	template := *cmp.Or(claim.ResourceClaimTemplateName, new(""))
	isMonitors := slices.ContainsFunc(monitorTemplates, func(prefix string) bool { return strings.HasPrefix(template, prefix) })
	return !isMonitors && claim.Name != "admin-gpus"
}

// coreLimits are the resources by which HAMi and Volcano hold a container to a percentage of its card.
var coreLimits = []corev1.ResourceName{"nvidia.com/gpucores", "volcano.sh/vgpu-cores"}

// notDevices end the names of resources that count memory or percent.
var notDevices = []string{"mem", "memory", "percentage", "cores", "priority"}

func countsDevices(name corev1.ResourceName) bool {
	return !slices.ContainsFunc(notDevices, func(suffix string) bool { return strings.HasSuffix(string(name), suffix) })
}

// readLimits is enough because an extended resource must have a limit.
func (p *Pod) readLimits(limits corev1.ResourceList) {
	for name, amount := range limits {
		if !isExtended(name) || amount.IsZero() {
			continue
		}
		p.HoldsDevice = true
		if !isGPU(name) {
			continue
		}
		p.WantsGPU = true
		if countsDevices(name) {
			p.Devices += int32(min(amount.Value(), maxDevices))
		}
		if slices.Contains(coreLimits, name) {
			p.CardPercent = max(p.CardPercent, min(100, float32(amount.Value())))
		}
		if strings.HasPrefix(string(name), "nvidia.com/mig-") {
			p.WantsSlice = true
		}
	}
}

// HasGPU reports whether a node's resources include a GPU.
func HasGPU(resources corev1.ResourceList) bool { return hasAny(resources, isGPU) }

func hasAny(resources corev1.ResourceList, matches func(corev1.ResourceName) bool) bool {
	for name, amount := range resources {
		if matches(name) && !amount.IsZero() {
			return true
		}
	}
	return false
}

func isExtended(name corev1.ResourceName) bool {
	domain, _, hasDomain := strings.Cut(string(name), "/")
	if domain == "deviceclass.resource.kubernetes.io" {
		return true
	}
	builtIn := domain == "kubernetes.io" || strings.HasSuffix(domain, ".kubernetes.io")
	return hasDomain && !builtIn
}

// networkWords mark the network cards that GPU vendors also sell.
var networkWords = []string{"rdma", "hostdev", "mlnx", "sriov"}

// isGPU reports whether a resource's name shows it to be a GPU or part of one.
func isGPU(name corev1.ResourceName) bool {
	if !isExtended(name) {
		return false
	}
	lower := strings.ToLower(string(name))
	domain, rest, _ := strings.Cut(lower, "/")
	if slices.ContainsFunc(networkWords, func(word string) bool { return strings.Contains(rest, word) }) {
		return false
	}
	if domain == "nvidia.com" || domain == "amd.com" {
		return true
	}
	isOtherAccelerator := strings.HasPrefix(lower, "aws.amazon.com/neuron") || strings.HasPrefix(lower, "huawei.com/ascend")
	return isOtherAccelerator || strings.Contains(lower, "gpu") || strings.Contains(rest, "vcuda")
}
