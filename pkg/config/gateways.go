package config

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/strictyaml"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

type gatewaySpec struct {
	Name       string            `yaml:"name"`
	Namespace  string            `yaml:"namespace"`
	Pods       map[string]string `yaml:"pods"`
	Serves     map[string]string `yaml:"serves"`
	Keys       map[string]string `yaml:"keys"`
	ModelLabel string            `yaml:"model_label"`

	Witness    *seriesSpec `yaml:"witness"`
	Arrived    *seriesSpec `yaml:"arrived"`
	Dispatched *seriesSpec `yaml:"dispatched"`
	Shed       *seriesSpec `yaml:"shed"`
	Held       *seriesSpec `yaml:"held"`
	InFlight   *seriesSpec `yaml:"in_flight"`
	FirstToken *seriesSpec `yaml:"first_token"`
}

// builtinGateways are the rows that a file may move to another namespace, replace or disable.
func builtinGateways() []dialect.Gateway {
	catalog, _ := dialect.NewCatalog(dialect.Choices{}) // only a choice can be wrong
	return catalog.Gateways()
}

func (c *checker) gateways(specs []gatewaySpec) []dialect.Gateway {
	var all []dialect.Gateway
	for i, spec := range specs {
		path := strictyaml.Item("gateways", i)
		isSame := func(other dialect.Gateway) bool { return other.Name == spec.Name }
		if spec.Name == "" || slices.ContainsFunc(all, isSame) {
			c.Fail(path+".name", "give each gateway a name of its own")
		}
		if spec.Namespace != "" && len(content.IsDNS1123Label(spec.Namespace)) > 0 {
			c.Fail(path+".namespace", "give the namespace in which the gateway's pods run")
		}
		g := dialect.Gateway{
			Name: spec.Name, Namespace: spec.Namespace, PodLabels: spec.Pods, Serves: spec.Serves,
			Keys: spec.Keys, ModelLabel: spec.ModelLabel, Series: c.gatewaySeries(path, spec),
		}
		builtin := builtinGateways()
		if known := slices.IndexFunc(builtin, isSame); known >= 0 && g.Series == nil {
			c.checkMoved(path, spec, builtin[known])
		} else {
			c.checkDefined(path, spec)
		}
		all = append(all, g)
	}
	return all
}

func (c *checker) gatewaySeries(path string, spec gatewaySpec) (all []dialect.Series) {
	for _, row := range []struct {
		key    string
		signal gpu.Signal
		spec   *seriesSpec
	}{
		{"witness", gpu.GatewayWitness, spec.Witness},
		{"arrived", gpu.GatewayArrived, spec.Arrived},
		{"dispatched", gpu.GatewayDispatched, spec.Dispatched},
		{"shed", gpu.GatewayShed, spec.Shed},
		{"held", gpu.GatewayHeld, spec.Held},
		{"in_flight", gpu.GatewayInFlight, spec.InFlight},
		{"first_token", gpu.GatewayFirstToken, spec.FirstToken},
	} {
		if row.spec == nil {
			continue
		}
		series := c.series(path+"."+row.key, row.signal, *row.spec)
		if row.signal == gpu.GatewayFirstToken {
			series.Name = strings.TrimSuffix(series.Name, "_bucket") + "_bucket"
		}
		if spec.Witness != nil {
			series.ListedWith = spec.Witness.Series
		}
		all = append(all, series)
	}
	return all
}

func (c *checker) checkMoved(path string, spec gatewaySpec, builtin dialect.Gateway) {
	switch {
	case builtin.OfPools:
		c.Fail(path+".name", "an InferencePool names its own picker, in its own namespace: remove this entry")
	case spec.Namespace == "" || spec.Pods != nil || spec.Serves != nil || spec.Keys != nil || spec.ModelLabel != "":
		c.Fail(path+".name", "%q is built in: give only its namespace, or define all of it", spec.Name)
	}
}

func (c *checker) checkDefined(path string, spec gatewaySpec) {
	if spec.Witness == nil {
		c.Fail(path+".witness", "name a series that each of the gateway's pods always has")
	}
	if spec.Arrived == nil && spec.Dispatched == nil {
		c.Fail(path+".dispatched", "name a counter of the requests that go to the pods, or one of those that arrive")
	}
	if len(spec.Pods) == 0 {
		c.Fail(path+".pods", "give the labels of the gateway's own pods")
	}
	if len(spec.Serves) == 0 {
		c.Fail(path+".serves", "give labels that the pods behind the gateway have")
	}
	namesNamespace := false
	for _, label := range slices.Sorted(maps.Keys(spec.Keys)) {
		value := spec.Keys[label]
		namesNamespace = namesNamespace || strings.Contains(value, "{namespace}")
		if rest := strings.NewReplacer("{namespace}", "x", "{name}", "x").Replace(value); rest == "" || strings.ContainsAny(rest, "{}") {
			c.Fail(path+".keys."+label, "give the label's value, in which only {namespace} and {name} are filled in")
		}
	}
	if spec.Namespace != "" && !namesNamespace {
		c.Fail(path+".keys", "a gateway in a namespace of its own needs a key with {namespace}, or any tenant could read another's traffic")
	}
}
