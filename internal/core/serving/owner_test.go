package serving_test

import (
	"testing"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/serving"
)

func TestANameHasOneOwner(t *testing.T) {
	for claims, want := range map[serving.Claims]serving.Owner{
		{}:                 serving.Nobody,
		{Forwarding: true}: serving.OtherAdapter,
		{Forecast: true}:   serving.Forecast,
		{Catalog: true}:    serving.Catalog,
		{Rule: true}:       serving.Rule,
		// Each claim wins over all those above it.
		{Forwarding: true, Forecast: true}:                                        serving.Forecast,
		{Forwarding: true, Forecast: true, Catalog: true}:                         serving.Catalog,
		{Forwarding: true, Forecast: true, Catalog: true, Rule: true}:             serving.Rule,
		{Forwarding: true, Forecast: true, Catalog: true, Rule: true, Left: true}: serving.OtherAdapter,

		{Catalog: true, Rule: true, Left: true, AsksForBuiltin: true}: serving.Catalog,
		{Rule: true, AsksForBuiltin: true}:                            serving.Rule,
		{Catalog: true, Left: true, InOthersPlace: true}:              serving.InDoubt,
		{Catalog: true, Left: true, InOthersPlace: true, Rule: true}:  serving.Rule,
		{Catalog: true, MayBeRule: true}:                              serving.InDoubt,
		{Forwarding: true, MayBeRule: true}:                           serving.InDoubt,
		{Catalog: true, Rule: true, Held: serving.Catalog}:            serving.Catalog,
		{Catalog: true, Held: serving.Rule}:                           serving.InDoubt,
	} {
		if got := claims.Owner(); got != want {
			t.Errorf("%+v: got owner %d, want %d", claims, got, want)
		}
	}
}
