package scene

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/metrics/pkg/apis/custom_metrics"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/timing"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/source/lookup"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/cluster"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// Live is a fleet that a running poller reads, on the test's own clock.
type Live struct {
	Backend *fixture.Backend
	Mirror  *cluster.Mirror
	Poller  *poll.Poller
	Rules   timing.Rules
}

// Start polls a Deployment "web" with the named pods until the test ends. The series are lines for fixture.Parse.
func Start(t testing.TB, series string, pods ...string) Live {
	live := Live{Backend: &fixture.Backend{}, Mirror: cluster.NewMirror(), Rules: timing.Default()}
	live.Backend.Serve(series)
	live.Mirror.Put(cluster.Node, &metav1.ObjectMeta{Name: fixture.Node})
	live.Mirror.Put(cluster.Namespace, &metav1.ObjectMeta{Name: fixture.Namespace})
	live.Mirror.Put(cluster.Deployment, &metav1.ObjectMeta{Namespace: fixture.Namespace, Name: "web", UID: "web-uid"})
	live.Mirror.Put(cluster.ReplicaSet, &metav1.ObjectMeta{Namespace: fixture.Namespace, Name: "web-1", UID: "web-1-uid", OwnerReferences: fixture.OwnedBy("Deployment", "web")})
	for _, name := range pods {
		pod := fixture.Pod(name, time.Now())
		pod.OwnerReferences = fixture.OwnedBy("ReplicaSet", "web-1")
		live.Mirror.PutPod(pod)
	}
	catalog, err := dialect.NewCatalog(dialect.Choices{})
	if err != nil {
		t.Fatal(err)
	}
	options := poll.Options{Rules: live.Rules, Interval: fixture.Step}
	live.Poller = poll.Start(t.Context(), options, poll.Setup{Catalog: catalog, Backend: live.Backend.Client()})
	t.Cleanup(live.Poller.Wait)
	return live
}

// Request is what a caller of the custom metrics API asks for.
type Request struct {
	Target   lookup.Target
	Resource schema.GroupResource
	Metric   string
	Options  labels.Selector
}

// ParseRequest takes "NAMESPACE/RESOURCE/NAME/METRIC?OPTIONS". The name "*" stands for all.
func ParseRequest(text string) Request {
	path, query, _ := strings.Cut(text, "?")
	parts := strings.Split(path, "/")
	options, err := labels.Parse(query)
	if err != nil {
		panic(err)
	}
	return Request{
		Target:   lookup.Target{Namespace: parts[0], Name: strings.TrimSuffix(parts[2], "*"), Selector: labels.Everything()},
		Resource: schema.ParseGroupResource(parts[1]),
		Metric:   parts[3],
		Options:  options,
	}
}

// Reply puts an answer into one line, such as "v1 Pod a=19500m, v1 Pod b=60." or "404 no pod matches".
func Reply(list *custom_metrics.MetricValueList, err error) string {
	if _, retry := apierrors.SuggestsClientDelay(err); retry {
		return "retry"
	}
	if err != nil {
		return fmt.Sprint(err.(apierrors.APIStatus).Status().Code, " ", err)
	}
	var values []string
	for _, item := range list.Items {
		o := item.DescribedObject
		values = append(values, fmt.Sprintf("%s %s %s=%s", o.APIVersion, o.Kind, o.Name, &item.Value))
	}
	return strings.Join(values, ", ") + "."
}
