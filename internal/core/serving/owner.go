package serving

// Owner is who answers for the name of a custom metric.
type Owner uint8

// The owners.
const (
	Nobody Owner = iota
	// Catalog has the built-in metrics, and the signals of the config file.
	Catalog
	Rule
	Forecast
	OtherAdapter
	// InDoubt gives no value, because the name could mean more than one thing.
	InDoubt
)

// Claims say who could answer one request.
type Claims struct {
	// AsksForBuiltin is set by the option source=builtin.
	AsksForBuiltin bool
	// Left is set if the operator has left the name to the other adapter.
	Left bool
	// InOthersPlace is set if the request came on the other adapter's version of the API. Forwarding it would be a loop.
	InOthersPlace bool
	// Held is who has given the asking HPA its values so far.
	Held Owner
	// Rule is set if a rule gives the name in the request's namespace.
	Rule bool
	// MayBeRule is set if the name may be a rule's all the same.
	MayBeRule         bool
	Catalog, Forecast bool
	// Forwarding is set if there is another adapter, which gets the names that nobody here has.
	Forwarding bool
}

// Owner picks the claim that wins. It never falls back to another when the winner lacks data, because
// their scales may differ, such as 0 to 1 and 0 to 100, while the HPA's target stays the same.
// A rule wins over a built-in metric, because the targets of its HPAs are on the rule's scale.
func (c Claims) Owner() Owner {
	withoutRules := c.ownerWithoutRules()
	switch {
	case c.AsksForBuiltin && (c.Catalog || c.Forecast):
		return withoutRules
	case c.Left && !c.InOthersPlace:
		return OtherAdapter
	case c.Held == Rule && !c.Rule:
		return InDoubt
	case c.Held != Nobody:
		return c.Held
	case c.Rule: // for a left name, this is the copy of the other adapter's rule
		return Rule
	case c.Left, c.MayBeRule && withoutRules != Nobody:
		return InDoubt
	default:
		return withoutRules
	}
}

func (c Claims) ownerWithoutRules() Owner {
	switch {
	case c.Catalog:
		return Catalog
	case c.Forecast:
		return Forecast
	case c.Forwarding && !c.InOthersPlace:
		return OtherAdapter
	default:
		return Nobody
	}
}
