package usage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Prices are those of a GPU-hour. They are the value of --price.
type Prices struct {
	// other is for the models that no name matches, or 0.
	other  float64
	models []modelPrice
}

type modelPrice struct {
	name  string
	price float64
}

const highestPrice = 1e12

// decimalComma finds two whole numbers in a row, such as those of H100=2,50.
var decimalComma = regexp.MustCompile(`(?:^|[=,])\s*(\d+),(\d+)\s*(?:,|$)`)

// Set takes a list such as H100=2.50,L4=0.70,1.20. The bare number is for every other model.
func (p *Prices) Set(text string) error {
	if found := decimalComma.FindStringSubmatch(text); found != nil {
		return fmt.Errorf("%s,%s may be one price or two: write decimals with a point, as in %[1]s.%[2]s, or put the price for all other models first", found[1], found[2])
	}
	hasBare := false
	for item := range strings.SplitSeq(text, ",") {
		name, number, isNamed := strings.Cut(item, "=")
		if !isNamed {
			number = item
		}
		price, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		isSame := func(m modelPrice) bool { return slices.Equal(wordsOf(m.name), wordsOf(name)) }
		switch {
		case err != nil || !(price >= 0 && price < highestPrice):
			return fmt.Errorf("%q must be a number of 0 or more, as in 2.50 or H100=2.50,L4=0.70", number)
		case !isNamed && hasBare:
			return errors.New("only one price may lack a model; write decimals with a point, as in 2.50")
		case !isNamed:
			p.other, hasBare = price, true
		case len(wordsOf(name)) == 0:
			return fmt.Errorf("%q names no GPU model", item)
		case slices.ContainsFunc(p.models, isSame):
			return fmt.Errorf("%q has two prices", name)
		default:
			p.models = append(p.models, modelPrice{name, price})
		}
	}
	return nil
}

func (p *Prices) String() string {
	var items []string
	for _, m := range p.models {
		items = append(items, fmt.Sprintf("%s=%g", m.name, m.price))
	}
	if p.other > 0 {
		items = append(items, fmt.Sprint(p.other))
	}
	return strings.Join(items, ",")
}

// Type is for pflag.
func (*Prices) Type() string { return "prices" }

// NamesModels reports whether any price is for one model.
func (p *Prices) NamesModels() bool { return len(p.models) > 0 }

func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// Of matches whole words, so L4 is not an L40S. The name with the most words wins, so A100-80GB comes before A100.
func (p *Prices) Of(model string) (price float64, isKnown bool) {
	has := wordsOf(model)
	isMissing := func(word string) bool { return !slices.Contains(has, word) }
	price, matched := p.other, 0
	for _, m := range p.models {
		if words := wordsOf(m.name); len(words) > matched && !slices.ContainsFunc(words, isMissing) {
			price, matched = m.price, len(words)
		}
	}
	return price, matched > 0 || p.other > 0
}

// ofPod is the mean price of the hours that a pod held.
func (p *Prices) ofPod(pod *Pod) (price float64, isKnown bool) {
	if !p.NamesModels() {
		return p.Of("")
	}
	var cost, held float64
	for model, hours := range pod.HeldByModel {
		ofModel, hasPrice := p.Of(model)
		cost += ofModel * hours
		held += hours
		isKnown = isKnown || hasPrice
	}
	return cost / held, isKnown
}

// unpricedPart is the part of a pod's hours, from 0 to 1, that lacks a price while other models have one.
func (p *Prices) unpricedPart(pod *Pod) float64 {
	var unpriced, held float64
	for model, hours := range pod.HeldByModel {
		held += hours
		if _, hasPrice := p.Of(model); !hasPrice {
			unpriced += hours
		}
	}
	if !p.NamesModels() || held == 0 {
		return 0
	}
	return unpriced / held
}

// Unpriced lists the models that lack a price while others have one.
func (s *Summary) Unpriced() []string {
	if !s.Prices.NamesModels() {
		return nil
	}
	models := map[string]bool{}
	for cards := range s.free {
		models[cards.Model] = true
	}
	for _, pod := range s.pods {
		for model := range pod.HeldByModel {
			models[model] = true
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(models)), func(model string) bool {
		_, isKnown := s.Prices.Of(model)
		return isKnown
	})
}

// AddCosts adds those that are known. The sum is unknown only if both are.
func AddCosts(a, b *float64) *float64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

func dearestFirst(a, b *float64) int {
	var zero float64
	return cmp.Compare(*cmp.Or(b, &zero), *cmp.Or(a, &zero))
}
