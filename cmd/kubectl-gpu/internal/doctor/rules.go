package doctor

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/show"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
)

// checkRules reports the built-in names that a rule has taken, and the rules that cannot work.
func (c *checkup) checkRules(namespace string) error {
	if c.adapter == nil {
		return nil
	}
	x, err := c.env.ExplainRule(c.ctx, promrules.Request{})
	if apierrors.IsForbidden(err) {
		x, err = c.env.ExplainRule(c.ctx, promrules.Request{Namespace: namespace})
	}
	if err != nil {
		return err
	}
	c.ruleNames = x.Names
	if x.Replaced != nil {
		c.Findings.Add(show.Note, "RuleReplacesBuiltin",
			"The rules file defines "+strings.Join(x.Replaced, ", ")+", so HPAs get the rule's value and not the built-in one.",
			"to move an HPA to the built-in metric, add the option source: builtin and convert its target in the same edit; remove the rule when no HPA needs it")
	}
	for _, problem := range x.Problems {
		c.Findings.Add(show.Warning, promrules.BadRule, "In the rules file, "+problem+".", "")
	}
	return nil
}
