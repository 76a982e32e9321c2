package doctor

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
)

const group = "custom.metrics.k8s.io"

func (c *checkup) checkAPIServices() error {
	services := map[string]*env.APIService{}
	for _, version := range []string{"v1beta2", "v1beta1"} {
		name := version + "." + group
		s, err := c.env.APIService(c.ctx, name)
		if err != nil {
			return err
		}
		if s == nil {
			continue
		}
		services[version] = s
		switch available, newer := meta.FindStatusCondition(s.Status.Conditions, "Available"), services["v1beta2"]; {
		case available != nil && available.Status != metav1.ConditionTrue:
			c.Findings.Add(show.Problem, "APIServiceUnavailable",
				fmt.Sprintf("%s, served by %s, is unavailable, which also blocks namespace deletion: %s.", name, s.Owner(), available.Message),
				"fix that Service's pods or the way to them; if its adapter is gone, delete the APIService")
		case c.adapter != nil && newer != nil && newer.Owner() == s.Owner():
			c.Findings.Add(show.OK, "APIServiceAvailable", fmt.Sprintf("%s is served by gpu-metrics-adapter, at %s.", name, s.Owner()), "")
			if s.Spec.InsecureSkipTLSVerify {
				c.Findings.Add(show.Warning, "TLSNotVerified", name+" does not verify the adapter's certificate.", "set its caBundle in place of insecureSkipTLSVerify")
			}
		default:
			c.checkOtherAdapter(version, s, newer)
		}
	}
	if len(services) == 0 {
		c.Findings.Add(show.Note, "NotInstalled", "No adapter serves "+group+" yet, so the slot is free.", "install the chart")
	}
	external, err := c.env.APIService(c.ctx, "v1beta1.external.metrics.k8s.io")
	if err == nil {
		c.apis = &metricAPIs{v1beta2: services["v1beta2"], v1beta1: services["v1beta1"], external: external}
	}
	if ours := services["v1beta2"]; ours != nil && external != nil {
		c.servesExternal = c.adapter != nil && external.Owner() == ours.Owner()
	}
	return err
}

func (c *checkup) checkOtherAdapter(version string, other, newer *env.APIService) {
	owned := fmt.Sprintf("%s.%s belongs to another adapter, at %s", version, group, other.Owner())
	switch {
	case version == "v1beta2":
		c.Findings.Add(show.Problem, "OtherAdapter", owned+".", "have it register v1beta1 only, then install with forwarding.enabled=true")
	case c.adapter == nil:
		c.Findings.Add(show.Note, "OtherAdapter", owned+".", "run kubectl gpu migrate, or install beside it with --set forwarding.enabled=true")
	case newer != nil && other.Spec.VersionPriority > newer.Spec.VersionPriority:
		c.Findings.Add(show.Problem, "OtherAdapter", owned+", and HPAs prefer it.", "raise apiService.versionPriority")
	case !c.adapter.Forwarding:
		c.Findings.Add(show.Problem, "OtherAdapter", owned+", which HPAs no longer ask.", "set forwarding.enabled=true")
	default:
		c.Findings.Add(show.OK, "OtherAdapter", owned+", and its names are forwarded.", "")
	}

	list, err := env.GetPath[metav1.APIResourceList](c.ctx, c.env, "/apis/"+group+"/"+version)
	if err != nil {
		c.Findings.Add(show.Warning, "NotChecked", fmt.Sprintf("The other adapter's names were not checked: %v.", err), "check that adapter")
		return
	}
	c.otherNames = namesIn(list)
	var shared []string
	for _, name := range c.otherNames {
		if c.ours(name) && !slices.Contains(shared, name) {
			shared = append(shared, name)
		}
	}
	if slices.Sort(shared); shared != nil {
		c.Findings.Add(show.Warning, "SharedNames", "The other adapter also serves "+strings.Join(shared, ", ")+", perhaps on another scale.",
			"list them in forwarding.leaveMetrics until you have compared the values")
	}
}
