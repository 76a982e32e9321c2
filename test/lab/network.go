package lab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// startNetwork plays kube-proxy and the pod network. kube-apiserver sends all
// its traffic for the cluster through this tunnel, so no cluster address is ever dialled.
func (l *Lab) startNetwork() error {
	listener, err := net.Listen("unix", l.Path("net.sock"))
	if err != nil {
		return err
	}
	l.serve(listener, http.HandlerFunc(l.tunnel))
	return l.write("egress.yaml", fmt.Sprintf(`apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`, l.Path("net.sock")))
}

func (l *Lab) tunnel(w http.ResponseWriter, r *http.Request) {
	upstream, err := l.dialService(r.URL.Hostname())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer upstream.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	splice(client, upstream)
}

func (l *Lab) dialService(clusterIP string) (net.Conn, error) {
	services, err := l.Client.CoreV1().Services("").List(l.ctx, metav1.ListOptions{FieldSelector: "spec.clusterIP=" + clusterIP})
	if err != nil || len(services.Items) == 0 {
		return nil, errors.Join(fmt.Errorf("no Service has the address %s", clusterIP), err)
	}
	service := services.Items[0]
	slices, err := l.Client.DiscoveryV1().EndpointSlices(service.Namespace).List(l.ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name})
	if err != nil {
		return nil, err
	}
	var ready []string
	l.mu.Lock()
	for _, slice := range slices.Items {
		for _, endpoint := range slice.Endpoints {
			if len(slice.Ports) > 0 && *endpoint.Conditions.Ready {
				ready = append(ready, l.routes[fmt.Sprintf("%s:%d", endpoint.Addresses[0], *slice.Ports[0].Port)])
			}
		}
	}
	l.mu.Unlock()
	if len(ready) == 0 {
		return nil, fmt.Errorf("the Service %s has no ready endpoint", service.Name)
	}
	return net.Dial("tcp", ready[rand.N(len(ready))])
}

// route gives a listener an address on the pod network, and returns its IP.
func (l *Lab) route(port int32, listening string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	ip := fmt.Sprintf("198.51.100.%d", 1+len(l.routes))
	l.routes[fmt.Sprintf("%s:%d", ip, port)] = listening
	return ip
}

// ServeOtherService puts a handler behind the Service that OtherService names.
func (l *Lab) ServeOtherService(handler http.Handler) error {
	address, err := l.ServeTLS(handler)
	if err != nil {
		return err
	}
	object := metav1.ObjectMeta{Name: "other-adapter", Labels: map[string]string{discoveryv1.LabelServiceName: "other-adapter"}}
	_, badService := l.Client.CoreV1().Services("default").Create(l.ctx, &corev1.Service{
		ObjectMeta: object, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "https", Port: 443}}},
	}, metav1.CreateOptions{})
	_, badSlice := l.Client.DiscoveryV1().EndpointSlices("default").Create(l.ctx, &discoveryv1.EndpointSlice{
		ObjectMeta: object, AddressType: discoveryv1.AddressTypeIPv4,
		Ports:     []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(443))}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{l.route(443, address)}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
	}, metav1.CreateOptions{})
	return errors.Join(badService, badSlice)
}
