package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxDevices keeps an absurd limit from overflowing the count.
const maxDevices = 1 << 16

func (p *Pod) readDevices(spec *corev1.PodSpec) {
	for i := range spec.Containers {
		p.readLimits(spec.Containers[i].Resources.Limits)
	}
	for i := range spec.InitContainers {
		p.readLimits(spec.InitContainers[i].Resources.Limits)
	}
	if len(spec.ResourceClaims) > 0 {
		p.HoldsDevice = true
		p.WantsGPU = true
		p.Devices = 0 // a claim does not say how many
	}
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
		p.Devices += int32(min(amount.Value(), maxDevices))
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
	return strings.Contains(lower, "gpu") || strings.Contains(rest, "vcuda")
}
