package main

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

const gpusPerPod, podsPerWorkload, podsPerNamespace = 4, 10, 200

func namespaceOf(i int) string { return fmt.Sprint("team-", i/podsPerNamespace) }
func workloadOf(i int) string  { return fmt.Sprint("model-", i/podsPerWorkload) }

// fleet records which pod has held which GPUs, and when.
type fleet struct {
	mu      sync.Mutex
	tenures []*tenure
	// runsLLMs adds vLLM's series to the generated replies.
	runsLLMs bool
}

type tenure struct {
	slot        int
	name        string
	from, until time.Time
	// labels of each GPU, as JSON. The exporter's page rewrites them.
	labels [gpusPerPod]string
}

// The fields that are exported, and the bound on each one's readings.
var fields = map[string]int{"DCGM_FI_DEV_GPU_UTIL": 100, "DCGM_FI_DEV_FB_USED": 80000, "DCGM_FI_DEV_FB_FREE": 80000, "DCGM_FI_DEV_GPU_TEMP": 85}

// reading looks like noise, so it compresses as badly, but can be worked out again.
func reading(device int, at time.Time, bound int) int {
	mixed := (uint64(device)<<32 ^ uint64(at.Unix())) * 0x9e3779b97f4a7c15
	return int((mixed ^ mixed>>29) * 0xbf58476d1ce4e5b9 >> 33 % uint64(bound))
}

// addPod creates the pod of a slot, Ready since the given time.
func (b *bench) addPod(slot, generation, gpus int, since time.Time) error {
	name, node := fmt.Sprintf("%s-7d9f8c6b5-%d-%d", workloadOf(slot), generation, slot), fmt.Sprint("node-", slot/2)
	pod := fixture.Pod(name, since, fixture.On(node), fixture.Wants("nvidia.com/gpu", int64(gpus)), fixture.Started(0), fixture.Turned(true, 0))
	pod.Namespace, pod.UID, pod.Labels = namespaceOf(slot), "", map[string]string{"app": workloadOf(slot), "pod-template-hash": "7d9f8c6b5"}
	pod.Spec.Containers[0].Image, pod.Status.ContainerStatuses[0].Name = "model", "main"
	pod.OwnerReferences = fixture.OwnedBy("ReplicaSet", workloadOf(slot)+"-7d9f8c6b5")
	pods := b.Client.CoreV1().Pods(pod.Namespace)
	created, err := pods.Create(b.ctx, pod, metav1.CreateOptions{})
	if err != nil || gpus == 0 {
		return err
	}
	created.Status = pod.Status
	_, err = pods.UpdateStatus(b.ctx, created, metav1.UpdateOptions{})

	t := &tenure{slot: slot, name: name, from: since, until: since.AddDate(1, 0, 0)}
	for g := range t.labels {
		t.labels[g] = fmt.Sprintf(`"DCGM_FI_DRIVER_VERSION":"570.86.15","Hostname":%q,"UUID":"GPU-%08x-aaaa-bbbb-cccc-%012x","container":"exporter","device":"nvidia%d",`+
			`"exported_container":"main","exported_namespace":%q,"exported_pod":%q,"gpu":"%d","instance":"%[1]s:9400","job":"dcgm-exporter",`+
			`"modelName":"NVIDIA H100 80GB HBM3","namespace":"gpu-operator","pci_bus_id":"00000000:%02[3]x:00.0","pod":"dcgm-exporter-%[1]s"`,
			node, slot, g, g, pod.Namespace, name, slot%2*gpusPerPod+g)
	}
	b.fleet.mu.Lock()
	defer b.fleet.mu.Unlock()
	b.fleet.tenures = append(b.fleet.tenures, t)
	return err
}

// addPods fills slots, with their namespaces and nodes.
func (b *bench) addPods(from, to, gpus int) error {
	var group errgroup.Group
	group.SetLimit(8)
	for slot := from; slot < to && b.ctx.Err() == nil; slot++ {
		if core := b.Client.CoreV1(); slot == from || slot%podsPerNamespace == 0 {
			// A failure of either shows when the pods are refused.
			_, _ = core.Namespaces().Create(b.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(slot)}}, metav1.CreateOptions{})
			_, _ = core.ServiceAccounts(namespaceOf(slot)).Create(b.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
		}
		group.Go(func() error {
			if gpus > 0 && slot%2 == 0 {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", slot/2)}}
				if _, err := b.Client.CoreV1().Nodes().Create(b.ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
					return err
				}
			}
			return b.addPod(slot, 0, gpus, time.Now().Add(-time.Hour))
		})
	}
	return group.Wait()
}

func (f *fleet) snapshot() (tenures []tenure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tenures = slices.DeleteFunc(f.tenures, func(t *tenure) bool { return time.Since(t.until) > 20*time.Minute })
	for _, t := range f.tenures {
		tenures = append(tenures, *t)
	}
	return tenures
}

// page is for a real Prometheus to scrape.
func (f *fleet) page() string {
	var page strings.Builder
	now, asText := time.Now(), strings.NewReplacer(`":"`, `="`, `","`, `",`)
	for _, t := range f.snapshot() {
		for g, labels := range t.labels {
			labels = asText.Replace(labels[1:])
			for name, bound := range fields {
				fmt.Fprintf(&page, "%s{%s} %d\n", name, labels, reading(t.slot*gpusPerPod+g, now, bound))
			}
		}
	}
	return page.String()
}

// ServeHTTP generates the replies that Prometheus would send. A real one would
// have to scrape for a quarter of an hour before it had a full history to give.
func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Encoding", "gzip")
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	defer zipped.Close()
	out := bufio.NewWriterSize(zipped, 1<<16)
	defer out.Flush()
	if strings.Contains(r.URL.Path, "/label/") {
		f.writeNames(out)
		return
	}
	fmt.Fprint(out, `{"status":"success","data":{"resultType":"matrix","result":[`)
	defer fmt.Fprint(out, "]}}")
	if strings.HasSuffix(r.URL.Path, "/query_range") {
		return // the fleet has no past
	}
	name, _, _ := strings.Cut(r.FormValue("query"), "[")
	span, _ := fixture.Range(r)
	now, separator := time.Now(), ""
	if f.runsLLMs && llmSeries[name] != nil {
		f.writeLLMSeries(out, name, span)
	}
	if fields[name] == 0 {
		return
	}
	var values []byte
	for _, t := range f.snapshot() {
		for g, labels := range t.labels {
			values = values[:0]
			for at := now.Add(-span).Truncate(scrapeInterval).Add(scrapeInterval); at.Before(now); at = at.Add(scrapeInterval) {
				if at.After(t.from) && at.Before(t.until) {
					values = append(strconv.AppendInt(append(values, ",["...), at.Unix(), 10), `.001,"`...)
					values = append(strconv.AppendInt(values, int64(reading(t.slot*gpusPerPod+g, at, fields[name])), 10), `"]`...)
				}
			}
			if len(values) > 0 {
				fmt.Fprintf(out, `%s{"metric":{"__name__":"%s",%s},"values":[%s]}`, separator, name, labels, values[1:])
				separator = ","
			}
		}
	}
}

func (f *fleet) writeNames(out io.Writer) {
	names := slices.Collect(maps.Keys(fields))
	if f.runsLLMs {
		names = slices.AppendSeq(names, maps.Keys(llmSeries))
	}
	fmt.Fprintf(out, `{"status":"success","data":["%s"]}`, strings.Join(names, `","`))
}
