package promise

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/fixture"
)

// apiServer lists and watches from memory, with no socket. Only its pods change.
type apiServer struct {
	mu sync.Mutex
	// fixed holds the other objects by resource, apart from the services.
	fixed    map[string][]metav1.ObjectMeta
	services []corev1.Service
	pods     map[string]*corev1.Pod
	// adopt, if set, gives each pod its owner.
	adopt func(*corev1.Pod)
	// log holds every change of a pod. A resource version is a length of it, plus one.
	log [][]byte
	// broken makes it a load balancer with nothing behind it, which closes each connection.
	broken bool
	// changed is closed, and replaced, to wake the watches.
	changed chan struct{}
}

func newAPIServer() *apiServer {
	return &apiServer{fixed: map[string][]metav1.ObjectMeta{}, pods: map[string]*corev1.Pod{}, changed: make(chan struct{})}
}

// addFixedObjects adds the nodes, and the Deployment "web" with a ReplicaSet for each version.
func (s *apiServer) addFixedObjects() {
	for i := range nodes {
		s.fixed["nodes"] = append(s.fixed["nodes"], metav1.ObjectMeta{Name: fmt.Sprint("node-", i)})
	}
	s.fixed["namespaces"] = []metav1.ObjectMeta{{Name: fixture.Namespace}}
	s.fixed["deployments"] = []metav1.ObjectMeta{{Namespace: fixture.Namespace, Name: "web", UID: "web-uid"}}
	for version := range versions {
		name := "web-" + hashOf(version)
		set := metav1.ObjectMeta{Namespace: fixture.Namespace, Name: name, UID: types.UID(name + "-uid")}
		set.OwnerReferences = fixture.OwnedBy("Deployment", "web")
		s.fixed["replicasets"] = append(s.fixed["replicasets"], set)
	}
}

func (s *apiServer) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *apiServer) setBroken(broken bool) { s.change(func() { s.broken = broken }) }

func (s *apiServer) put(pod *corev1.Pod) {
	if s.adopt != nil {
		s.adopt(pod)
	}
	s.change(func() {
		s.pods[pod.Name] = pod
		s.record(watch.Modified, pod)
	})
}

func (s *apiServer) remove(name string) {
	s.change(func() {
		s.record(watch.Deleted, s.pods[name])
		delete(s.pods, name)
	})
}

func (s *apiServer) record(kind watch.EventType, pod *corev1.Pod) {
	pod.ResourceVersion = strconv.Itoa(len(s.log) + 2)
	s.log = append(s.log, mustJSON(map[string]any{"type": kind, "object": pod}))
}

func mustJSON[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// RoundTrip implements http.RoundTripper.
func (s *apiServer) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken {
		return nil, io.EOF
	}
	reply := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	if r.FormValue("watch") != "true" {
		reply.Body = io.NopCloser(strings.NewReader(string(s.list(path.Base(r.URL.Path)))))
		return reply, nil
	}
	events, stream := io.Pipe()
	reply.Body = events
	go s.watch(r, stream)
	return reply, nil
}

func (s *apiServer) list(resource string) []byte {
	position := metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.log) + 1)}
	switch resource {
	case "pods":
		list := corev1.PodList{ListMeta: position}
		for _, pod := range s.pods {
			list.Items = append(list.Items, *pod)
		}
		return mustJSON(list)
	case "services":
		return mustJSON(corev1.ServiceList{ListMeta: position, Items: s.services})
	case "horizontalpodautoscalers":
		return mustJSON(metav1.List{ListMeta: position})
	}
	list := metav1.PartialObjectMetadataList{ListMeta: position}
	list.APIVersion = "meta.k8s.io/v1"
	list.Kind = "PartialObjectMetadataList"
	for _, object := range s.fixed[resource] {
		list.Items = append(list.Items, metav1.PartialObjectMetadata{ObjectMeta: object})
	}
	return mustJSON(list)
}

func (s *apiServer) watch(r *http.Request, stream *io.PipeWriter) {
	defer stream.Close()
	seconds, _ := strconv.Atoi(r.FormValue("timeoutSeconds"))
	timeout := time.After(time.Duration(seconds) * time.Second)
	version, _ := strconv.Atoi(r.FormValue("resourceVersion"))
	sent := version - 1
	for {
		s.mu.Lock()
		log, broken, changed := s.log, s.broken, s.changed
		s.mu.Unlock()
		if broken {
			return
		}
		for ; path.Base(r.URL.Path) == "pods" && sent < len(log); sent++ {
			if _, err := stream.Write(log[sent]); err != nil {
				return
			}
		}
		select {
		case <-changed:
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}
	}
}
