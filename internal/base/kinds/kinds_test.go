package kinds

import (
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

func TestEveryRowIsComplete(t *testing.T) {
	rights := installedRights(t)
	for _, kind := range All() {
		if kind.Name == "" || kind.Resource.Version == "" || kind.Resource.Resource == "" {
			t.Errorf("%+v lacks its name or resource", kind)
		}
		if len(kind.Spellings) == 0 || kind.Role == 0 {
			t.Errorf("%s lacks its spellings or role", kind.Name)
		}
		if kind.Via != "" && Of(kind.Via).Role != kind.Role {
			t.Errorf("%s goes through %s, which has no row with the same role", kind.Name, kind.Via)
		}
		mayWatch := slices.ContainsFunc(rights, func(rule rbacv1.PolicyRule) bool {
			covers := slices.Contains(rule.APIGroups, kind.Resource.Group) && slices.Contains(rule.Resources, kind.Resource.Resource)
			return covers && slices.Contains(rule.Verbs, "list") && slices.Contains(rule.Verbs, "watch")
		})
		if !mayWatch {
			t.Errorf("the chart does not let the adapter list and watch %s", kind.Resource.Resource)
		}
	}
}

// installedRights reads the manifests, which are rendered from the chart.
func installedRights(t *testing.T) []rbacv1.PolicyRule {
	text, err := os.ReadFile("../../../deploy/manifests/base/adapter.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var rights []rbacv1.PolicyRule
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var role rbacv1.ClusterRole
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		rights = append(rights, role.Rules...)
	}
	return rights
}
