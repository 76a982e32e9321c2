package spans

import "testing"

func TestAreMixed(t *testing.T) {
	for name, c := range map[string]struct {
		series []Named
		want   bool
	}{
		"one cluster":                    {[]Named{{"a", Span{0, 10}}, {"a", Span{5, 20}}}, false},
		"some series without the label":  {[]Named{{"a", Span{0, 10}}, {"", Span{0, 10}}}, false},
		"a renamed cluster":              {[]Named{{"a", Span{0, 10}}, {"b", Span{11, 20}}}, false},
		"two clusters":                   {[]Named{{"a", Span{0, 10}}, {"b", Span{10, 20}}}, true},
		"a renamed cluster and a second": {[]Named{{"a", Span{0, 10}}, {"b", Span{11, 20}}, {"c", Span{15, 20}}}, true},
	} {
		var names Names
		for _, s := range c.series {
			names = names.With(s.Name, s.Span)
		}
		if got := names.AreMixed(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
