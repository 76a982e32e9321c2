package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
)

// MetricsAPI is the root of the version that HPAs use.
const MetricsAPI = "/apis/custom.metrics.k8s.io/v1beta2"

// Values reads a path below MetricsAPI through kube-apiserver, by object name.
func (l *Lab) Values(path string) (map[string]float64, error) {
	return l.ValuesFrom(l.Client.CoreV1().RESTClient(), path)
}

// ValuesFrom is Values through any client. It never retries, so no failure is hidden.
func (l *Lab) ValuesFrom(client rest.Interface, path string) (map[string]float64, error) {
	result := client.Get().RequestURI(MetricsAPI+path).SetHeader("Accept", "application/json").MaxRetries(0).Do(l.ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var list v1beta2.MetricValueList
	err := json.Unmarshal(body, &list)
	values := map[string]float64{}
	for _, item := range list.Items {
		values[item.DescribedObject.Name] = float64(item.Value.MilliValue()) / 1000
	}
	return values, err
}

// Direct returns an administrator's client for one replica, which verifies the chart's certificate.
func (l *Lab) Direct(pod *HostedPod, changes ...func(*rest.Config)) (rest.Interface, error) {
	config := rest.CopyConfig(l.Config)
	config.Host, config.ServerName = "https://"+pod.Address, Release+"."+Release+".svc"
	authority, err := os.ReadFile(l.Path(pod.Name + "/etc/gpu-metrics-adapter/tls/ca.crt"))
	if err != nil {
		return nil, err
	}
	config.CAData = authority
	for _, change := range changes {
		change(config)
	}
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.RESTClient(), nil
}

// ScrapeAdapters has Prometheus scrape the own metrics of each adapter pod that runs now.
func (l *Lab) ScrapeAdapters() error {
	ours := regexp.MustCompile(`(?m)^(gpu_metrics_adapter_\w+)\{?(.*?)\}? (\S+)$`)
	for _, pod := range l.Adapters() {
		adapter, err := l.Direct(pod)
		if err != nil {
			return err
		}
		l.Expose(pod.Name, func() string {
			page, _ := adapter.Get().AbsPath("/metrics").DoRaw(l.ctx) // a failed scrape has no series
			var relabelled strings.Builder
			for _, parts := range ours.FindAllStringSubmatch(string(page), -1) {
				fmt.Fprintf(&relabelled, "%s{namespace=%q,pod=%q,%s} %s\n", parts[1], Release, pod.Name, parts[2], parts[3])
			}
			return relabelled.String()
		})
	}
	return nil
}
