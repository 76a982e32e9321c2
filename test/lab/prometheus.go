package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/common/model"
)

func (l *Lab) startBackend() error {
	targets, err := l.ServeTLS(l.scrapeTargets())
	if err != nil {
		return err
	}
	// The exporters are scraped as a ServiceMonitor would, so the workload moves to exported_*.
	err = errors.Join(l.write("scrape.yaml", fmt.Sprintf(`global: {scrape_interval: %[2]s, scrape_timeout: %[2]s}
scrape_configs:
  - job_name: dcgm-exporter
    scheme: https
    tls_config: &tls {ca_file: ca.crt}
    http_sd_configs: [{url: "https://%[1]s/exporters", tls_config: *tls%[3]s}]
  - job_name: servers
    scheme: https
    honor_labels: true
    tls_config: *tls
    static_configs: [{targets: ["%[1]s"]}]
`, targets, model.Duration(l.options.ScrapeInterval), map[bool]string{false: ", refresh_interval: 1s"}[l.options.VictoriaMetrics])),
		l.write("web.yaml", "tls_server_config: {cert_file: server.crt, key_file: server.key}\n"))
	if err != nil {
		return err
	}
	address := Loopback(FreePort())
	l.PrometheusURL = "https://" + address
	if l.options.VictoriaMetrics {
		l.Prometheus, err = l.Spawn("victoria-metrics", "victoria-metrics", "-httpListenAddr="+address, "-storageDataPath=tsdb",
			"-tls", "-tlsCertFile=server.crt", "-tlsKeyFile=server.key", "-promscrape.config=scrape.yaml", "-promscrape.httpSDCheckInterval=1s")
	} else {
		l.Prometheus, err = l.Spawn("prometheus", "prometheus", "--web.listen-address="+address, "--storage.tsdb.path=tsdb",
			"--web.config.file=web.yaml", "--config.file=scrape.yaml")
	}
	return err
}

func (l *Lab) scrapeTargets() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/exporters", func(w http.ResponseWriter, r *http.Request) {
		type group struct {
			Targets []string          `json:"targets"`
			Labels  map[string]string `json:"labels"`
		}
		groups := []group{}
		for _, node := range l.nodeNames() {
			groups = append(groups, group{[]string{r.Host}, map[string]string{
				"__metrics_path__": "/exporters/" + node, "instance": node,
				"namespace": "gpu-operator", "pod": "dcgm-exporter-" + node, "container": "exporter",
			}})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(groups) // a scraper that hung up tries again
	})
	text := func(w http.ResponseWriter, page string) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, page)
	}
	mux.HandleFunc("/exporters/{node}", func(w http.ResponseWriter, r *http.Request) {
		if page, up := l.exporterPage(r.PathValue("node")); up {
			text(w, page)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) { text(w, l.serversPage()) })
	return mux
}

// LoadRules restarts Prometheus with a rules file, evaluated at each scrape.
func (l *Lab) LoadRules(path string) error {
	text, err := os.ReadFile(l.Path("scrape.yaml"))
	if err != nil {
		return err
	}
	l.Prometheus.Stop(syscall.SIGTERM)
	config := strings.Replace(string(text), "global: {", fmt.Sprintf("rule_files: [%q]\nglobal: {evaluation_interval: %s, ", path, model.Duration(l.options.ScrapeInterval)), 1)
	return errors.Join(l.write("scrape.yaml", config), l.Prometheus.Start())
}

// Query runs an instant query, and fails if it has no result.
func (l *Lab) Query(query string) (model.Vector, error) {
	response, err := l.HTTP.PostForm(l.PrometheusURL+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  struct{ Result model.Vector }
	}
	if err = json.NewDecoder(response.Body).Decode(&reply); err == nil && len(reply.Data.Result) == 0 {
		err = fmt.Errorf("no result for %s %s", query, reply.Error)
	}
	return reply.Data.Result, err
}
