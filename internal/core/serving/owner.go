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
)

// Claims say who could answer for one name.
type Claims struct {
	// Left is set if the operator has left the name to the other adapter.
	Left bool
	// Rule is set if a rule gives the name, or may turn out to.
	Rule              bool
	Catalog, Forecast bool
	// Forwarding is set if there is another adapter, which gets the names that nobody here has.
	Forwarding bool
}

// Owner picks the claim that wins. It never falls back to another when the winner lacks data, because
// their scales may differ, such as 0 to 1 and 0 to 100, while the HPA's target stays the same.
// A rule wins over a built-in metric, because the targets of its HPAs are on the rule's scale.
func (c Claims) Owner() Owner {
	switch {
	case c.Left:
		return OtherAdapter
	case c.Rule:
		return Rule
	case c.Catalog:
		return Catalog
	case c.Forecast:
		return Forecast
	case c.Forwarding:
		return OtherAdapter
	default:
		return Nobody
	}
}
