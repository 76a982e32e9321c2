package promise

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	cmprovider "sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// customKind makes the world's servers the pods of the Fleet "web". It also answers for it as kube-apiserver would.
type customKind struct {
	*world
	ownerOf func(k *customKind, podName string) metav1.OwnerReference
	// groupSize is how many pods make one replica.
	groupSize int
	selector  string
	// hidesMembers is set if the adapter has no right to read Members.
	hidesMembers bool
}

func ownerNamed(apiVersion, kind, name string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name + "-uid"), Controller: new(true)}
}

func theFleet(*customKind, string) metav1.OwnerReference {
	return ownerNamed("example.com/v1", "Fleet", "web")
}

// itsOwnMember is deleted with the pod.
func itsOwnMember(_ *customKind, podName string) metav1.OwnerReference {
	return ownerNamed("example.com/v1", "Member", podName)
}

// itsLeader makes every second server a worker of the one before.
func itsLeader(k *customKind, podName string) metav1.OwnerReference {
	servers := k.servers()
	if i := slices.IndexFunc(servers, func(p *pod) bool { return p.name == podName }); i%2 == 1 {
		return ownerNamed("v1", "Pod", servers[i-1].name)
	}
	return theFleet(k, podName)
}

func (*customKind) Find(_ context.Context, typed schema.GroupResource) (lookup.Resource, error) {
	return lookup.Resource{GroupVersionResource: typed.WithVersion("v1"), Kind: "Fleet", Namespaced: true, Scalable: true}, nil
}

func (*customKind) Objects(context.Context, lookup.Resource, string, labels.Selector) ([]gpu.Ref, error) {
	return []gpu.Ref{{Namespace: fixture.Namespace, Name: "web"}}, nil
}

func (k *customKind) Controllers(context.Context, string, schema.GroupKind) (lookup.Controllers, error) {
	if k.hidesMembers {
		return nil, &lookup.MissingRight{Verb: "list", Resource: schema.ParseGroupResource("members.example.com")}
	}
	members := lookup.Controllers{}
	for _, p := range k.servers() {
		members[itsOwnMember(k, p.name).UID] = theFleet(k, p.name)
	}
	return members, nil
}

func (k *customKind) Scale(context.Context, lookup.Resource, gpu.Ref) (*autoscalingv1.Scale, error) {
	return &autoscalingv1.Scale{
		Spec:   autoscalingv1.ScaleSpec{Replicas: int32(k.replicas / k.groupSize)},
		Status: autoscalingv1.ScaleStatus{Replicas: int32(len(k.servers()) / k.groupSize), Selector: k.selector},
	}, nil
}

// start makes a world whose servers fill their groups.
func (k *customKind) start() {
	const seed = 1
	k.world = newWorld(seed, false)
	for extra := seed + 1; k.rightSize%k.groupSize != 0; extra++ {
		k.world = newWorld(uint64(extra), false)
	}
	k.api.adopt = func(p *corev1.Pod) {
		if p.Labels["app"] == string(server) {
			p.OwnerReferences = []metav1.OwnerReference{k.ownerOf(k, p.Name)}
		}
	}
	for _, p := range k.servers() {
		k.api.put(p.object())
	}
	k.adapter = newAdapter(k.api, k.store, seed)
}

// shareOfLoad is 1 if the total is right.
func (k *customKind) shareOfLoad(ctx context.Context, m metric) (float64, error) {
	adapter := k.adapter.provider
	if adapter.Workloads == nil { // it has just started
		adapter.Workloads = lookup.NewFinder(adapter.Cluster, k)
	}
	name := types.NamespacedName{Namespace: fixture.Namespace, Name: "web"}
	info := cmprovider.CustomMetricInfo{GroupResource: schema.ParseGroupResource("fleets.example.com"), Metric: m.name}
	item, err := adapter.GetMetricByName(ctx, name, info, must(labels.Parse("pods=total")))
	if err != nil {
		return 0, err
	}
	return item.Value.AsApproximateFloat64() * float64(k.groupSize) / m.perWork / k.load, nil
}

func (k *customKind) watchTotals(t *testing.T, events []event) {
	for i, e := range events {
		k.after(20*(i+1), func() { disturbanceNamed(e.name)(k.world, rand.New(rand.NewPCG(e.seed, 3))) })
	}
	recovery := recoveryAfter(events)
	for calm := 0; calm < recovery; {
		k.step()
		calm++
		if len(k.later) > 0 {
			calm = 0
		}
		if k.second%askEvery != 0 && calm < recovery {
			continue
		}
		for _, m := range []metric{gpuMetrics[0], serverMetrics[0]} {
			share, err := k.shareOfLoad(t.Context(), m)
			wish := int(math.Ceil(share * k.load / targetWork))
			if err != nil && calm == recovery || err == nil && (wish < k.rightSize || share > 1.5) {
				t.Fatalf("at %d s, %s shows %.0f%% of the load (%v)", k.second, m.name, 100*share, err)
			}
		}
	}
}

func TestPromiseOnCustomKinds(t *testing.T) {
	comeAndGo := [][]string{{"pods are evicted", "probes fail"}, {"minReplicas is raised", "a rollout"}}
	stay := [][]string{{"scrapes are lost", "the adapter restarts"}}
	for name, test := range map[string]struct {
		kind      customKind
		sequences [][]string
	}{
		"it owns its pods":       {customKind{ownerOf: theFleet, groupSize: 1}, comeAndGo},
		"an owner for each pod":  {customKind{ownerOf: itsOwnMember, groupSize: 1}, comeAndGo},
		"owners that are hidden": {customKind{ownerOf: itsOwnMember, groupSize: 1, selector: "app=web", hidesMembers: true}, comeAndGo},
		"leaders and workers":    {customKind{ownerOf: itsLeader, groupSize: 2}, stay},
		"groups with no leader":  {customKind{ownerOf: theFleet, groupSize: 2, selector: "app=web"}, stay},
	} {
		for _, names := range test.sequences {
			t.Run(fmt.Sprint(name, names), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					k := test.kind
					k.start()
					defer func() { k.adapter.stop() }()
					k.watchTotals(t, sequenceOf(names, 1))
				})
			})
		}
	}
}

func TestNoTotalWhilePodsMayBeHidden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		halfAreHidden := func(k *customKind, podName string) metav1.OwnerReference {
			if itsLeader(k, podName).Kind == "Pod" {
				return itsOwnMember(k, podName)
			}
			return theFleet(k, podName)
		}
		k := customKind{ownerOf: halfAreHidden, groupSize: 1, hidesMembers: true}
		k.start()
		defer k.adapter.stop()
		k.step()
		share, err := k.shareOfLoad(t.Context(), gpuMetrics[0])
		if err == nil || !strings.Contains(err.Error(), gpu.HiddenPods.NextStep()) {
			t.Errorf("got %.0f%% of the load, and the error %v", 100*share, err)
		}
	})
}
