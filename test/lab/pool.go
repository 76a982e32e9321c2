package lab

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pool describes an InferencePool. Its endpoint picker (picker.go) gets all the traffic of its namespace.
type Pool struct {
	Name string
	// App is the value of the label "app" that selects its pods, and Model the name that clients ask for.
	App, Model string
	// IsAlpha chooses the older version of the API.
	IsAlpha bool
	// Hold is how long its picker holds a request. The default is the real one's minute, in a lab's time.
	Hold time.Duration
}

func (p Pool) hold() time.Duration { return cmp.Or(p.Hold, time.Minute/speed) }

// pickerApp labels the picker's pods.
const pickerApp = "endpoint-picker"

// poolDefinition stands in for the real one, and checks no field.
const poolDefinition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inferencepools.%[1]s
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in for tests"}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: InferencePool, plural: inferencepools}
  versions:
    - {name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

const pickerObjects = `apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec:
  selector: {app: %[2]s}
  ports: [{name: grpc, port: 9002}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers:
        - name: epp
          image: %[2]s
          args: [--config-text, "{featureGates: [flowControl], flowControl: {defaultRequestTTL: %[3]s}}"]
          ports: [{name: metrics, containerPort: 9090}]
      tolerations: [{operator: Exists}]
`

func (p Pool) manifest() string {
	picker := p.Name + "-epp"
	group, version := "inference.networking.k8s.io", "v1"
	spec := fmt.Sprintf("{selector: {matchLabels: {app: %s}}, endpointPickerRef: {name: %s}}", p.App, picker)
	if p.IsAlpha {
		group, version = "inference.networking.x-k8s.io", "v1alpha2"
		spec = fmt.Sprintf("{selector: {app: %s}, extensionRef: {name: %s}}", p.App, picker)
	}
	pool := fmt.Sprintf("apiVersion: %s/%s\nkind: InferencePool\nmetadata: {name: %s}\nspec: %s\n", group, version, p.Name, spec)
	return fmt.Sprintf(poolDefinition, group, version) + "---\n" + fmt.Sprintf(pickerObjects, picker, pickerApp, p.hold()) + "---\n" + pool
}

// AddPool creates a pool with its picker, and waits until that runs.
func (l *Lab) AddPool(namespace string, pool Pool) error {
	l.changeWorkload(namespace, func(w *workload) { w.pool = &pool })
	// The pool is refused until its definition is established.
	err := l.Await(time.Minute, func() error {
		_, err := l.Run(pool.manifest(), "kubectl", "apply", "-n", namespace, "-f", "-")
		return err
	})
	if err != nil {
		return err
	}
	return l.awaitPickerOtherThan(namespace, nil)
}

// ReplacePicker deletes the picker's pod, and waits for the next. That one has no series of requests.
func (l *Lab) ReplacePicker(namespace string) error {
	old := l.pickerOf(namespace)
	if err := l.Client.CoreV1().Pods(namespace).Delete(l.ctx, old.pod.Name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	return l.awaitPickerOtherThan(namespace, old)
}

func (l *Lab) awaitPickerOtherThan(namespace string, old *picker) error {
	return l.Await(2*time.Minute, func() error {
		if current := l.pickerOf(namespace); current == nil || current == old {
			return errors.New("the endpoint picker has not started")
		}
		return nil
	})
}

func (f *Fleet) pickerOf(namespace string) (p *picker) {
	f.changeWorkload(namespace, func(w *workload) { p = w.picker })
	return p
}

// SetPickerScraped turns the scrapes of a namespace's picker off or on. Without its token, Prometheus gets none.
func (f *Fleet) SetPickerScraped(namespace string, isScraped bool) {
	f.changeWorkload(namespace, func(w *workload) { w.hidesPicker = !isScraped })
}

// SendRequest gives a namespace's picker one request.
func (f *Fleet) SendRequest(namespace string) {
	f.changeWorkload(namespace, func(w *workload) { w.picker.send(w.randomRequest(w.advanced)) })
}
