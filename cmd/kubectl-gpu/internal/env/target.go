package env

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/kinds"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// HPA is the one kind that the plugin takes and that has no metrics.
const HPA cluster.Kind = "HorizontalPodAutoscaler"

// AnyKind, among the kinds that a command takes, allows all those that the adapter does not watch, such as a Rollout.
const AnyKind cluster.Kind = "*"

// Target is an object named on the command line. Without a name it stands for its kind.
type Target struct {
	Kind            cluster.Kind
	Namespace, Name string
	// unwatched is set for a kind that has no row in the table of kinds.
	unwatched schema.GroupVersionResource
}

func (t Target) String() string { return strings.ToLower(string(t.Kind)) + "/" + t.Name }

// Ref is the object's namespace and name.
func (t Target) Ref() gpu.Ref { return gpu.Ref{Namespace: t.Namespace, Name: t.Name} }

// Resource is where the API serves the object.
func (t Target) Resource() schema.GroupVersionResource {
	return cmp.Or(t.unwatched, rowOf(t.Kind).Resource)
}

// Request asks the adapter about the object.
func (t Target) Request() report.Request {
	request := report.Request{Namespace: t.Namespace, Kind: string(t.Kind), Name: t.Name}
	if !t.unwatched.Empty() {
		request.Kind = t.unwatched.GroupResource().String()
	} else if t.Kind == cluster.Node {
		request.Namespace = ""
	}
	return request
}

// Reference names the object as an HPA does.
func (t Target) Reference() autoscalingv2.CrossVersionObjectReference {
	return autoscalingv2.CrossVersionObjectReference{APIVersion: t.Resource().GroupVersion().String(), Kind: string(t.Kind), Name: t.Name}
}

// IsScaledBy reports whether the object is an HPA's target.
func (t Target) IsScaledBy(autoscaler *autoscalingv2.HorizontalPodAutoscaler) bool {
	return t.is(autoscaler.Spec.ScaleTargetRef)
}

func (t Target) is(ref autoscalingv2.CrossVersionObjectReference) bool {
	return ref.Kind == string(t.Kind) && ref.Name == t.Name
}

// rowOf returns a kind's row in the table of kinds.
func rowOf(kind cluster.Kind) kinds.Kind {
	if kind == HPA {
		resource := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
		return kinds.Kind{Name: string(HPA), Resource: resource, Spellings: []string{"hpa"}}
	}
	return kinds.Of(kind)
}

// isSpelled reports whether a word such as deploy or deployments.v1.apps names a kind. The word statefulsets.apps.kruise.io names another.
func isSpelled(row kinds.Kind, word string) bool {
	name, group, _ := strings.Cut(strings.ToLower(word), ".")
	groups := []string{"", row.Resource.Group, row.Resource.Version + "." + row.Resource.Group}
	names := append([]string{row.Resource.Resource, strings.ToLower(row.Name)}, row.Spellings...)
	return slices.Contains(groups, group) && slices.Contains(names, name)
}

// ParseKind reads a kind in any of kubectl's spellings. Only a kind that is not built in needs the cluster.
func (e *Env) ParseKind(word string, allowed ...cluster.Kind) (Target, error) {
	var names []string
	for _, kind := range withoutAnyKind(allowed) {
		if isSpelled(rowOf(kind), word) {
			return Target{Kind: kind}, nil
		}
		names = append(names, rowOf(kind).Spellings[0])
	}
	choices := strings.Join(names, ", ")
	isBuiltIn := slices.ContainsFunc(kinds.All(), func(row kinds.Kind) bool { return isSpelled(row, word) })
	if isBuiltIn || !slices.Contains(allowed, AnyKind) {
		return Target{}, fmt.Errorf("%q is not a kind that this command takes: use %s", word, choices)
	}
	target, err := e.discoverKind(word)
	if meta.IsNoMatchError(err) {
		return Target{}, fmt.Errorf("the cluster has no kind %q: use %s, or another workload that kubectl api-resources lists", word, choices)
	}
	return target, err
}

func withoutAnyKind(allowed []cluster.Kind) []cluster.Kind {
	return slices.DeleteFunc(slices.Clone(allowed), func(kind cluster.Kind) bool { return kind == AnyKind })
}

func (e *Env) discoverKind(word string) (Target, error) {
	mapper, err := e.Flags.ToRESTMapper()
	if err != nil {
		return Target{}, err
	}
	// The word a.b.c is either version b of group c, or group b.c. As in kubectl, the first is tried first.
	withVersion, withoutVersion := schema.ParseResourceArg(strings.ToLower(word))
	var kind schema.GroupVersionKind
	if withVersion != nil {
		kind, _ = mapper.KindFor(*withVersion)
	}
	if kind.Empty() {
		kind, err = mapper.KindFor(withoutVersion.WithVersion(""))
	}
	if err != nil {
		return Target{}, err
	}
	return e.targetOfKind(kind.GroupKind())
}

func (e *Env) targetOfKind(kind schema.GroupKind) (Target, error) {
	row := kinds.Of(kind.Kind)
	if row.Name != "" && (kind.Group == row.Resource.Group || kind.Group == "") {
		return Target{Kind: cluster.Kind(kind.Kind)}, nil
	}
	mapper, err := e.Flags.ToRESTMapper()
	if err != nil {
		return Target{}, err
	}
	mapping, err := mapper.RESTMapping(kind)
	if err != nil {
		return Target{}, err
	}
	return Target{Kind: cluster.Kind(kind.Kind), unwatched: mapping.Resource}, nil
}

// TargetOf returns the object that an HPA names.
func (e *Env) TargetOf(namespace string, ref autoscalingv2.CrossVersionObjectReference) (Target, error) {
	target, err := e.targetOfKind(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	target.Namespace, target.Name = namespace, ref.Name
	return target, err
}

// ParseTarget reads KIND/NAME or KIND NAME.
func (e *Env) ParseTarget(args []string, allowed ...cluster.Kind) (Target, error) {
	word, name, _ := strings.Cut(strings.Join(args, "/"), "/")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Target{}, fmt.Errorf("name one object, such as %s/NAME", rowOf(allowed[0]).Spellings[0])
	}
	target, err := e.ParseKind(word, allowed...)
	if err != nil {
		return Target{}, err
	}
	target.Name = name
	target.Namespace, err = e.Namespace()
	return target, err
}

// Scale reads the scale subresource of any kind.
func (e *Env) Scale(ctx context.Context, t Target) (*autoscalingv1.Scale, error) {
	client, err := e.Client()
	if err != nil {
		return nil, err
	}
	return lookup.GetScale(ctx, client.CoreV1().RESTClient(), t.Resource(), t.Ref())
}
