// Package setup holds the flags that say how to reach Prometheus, which the
// adapter and the kubectl plugin share.
package setup

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/core/poll"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/"

// Flags add to the config file, and win where both set one thing.
type Flags struct {
	URL        string
	ConfigFile string
	// Timeout is 0 until the caller picks a default.
	Timeout time.Duration

	verb                                 string
	tokenFile, caFile, certFile, keyFile string
	kubeconfig                           string
	inCluster                            bool
	headers, match, exporterMatch        []string
	dialects                             []string
}

// AddTo registers the flags. Those for credentials have prometheus-adapter's names.
func (f *Flags) AddTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.URL, "prometheus-url", "", "URL of Prometheus or a compatible backend, with any path prefix.")
	flags.StringVar(&f.ConfigFile, "config", "", "YAML file with backend credentials, dialects and signals of your own.")
	flags.DurationVar(&f.Timeout, "prometheus-timeout", 0, "Time limit of one query. The default is half of the sample age limit, and at least 5s.")
	flags.StringVar(&f.verb, "prometheus-verb", http.MethodGet, "HTTP method of queries: GET or POST.")
	flags.StringVar(&f.tokenFile, "prometheus-token-file", "", "File with a bearer token. It may be rotated.")
	flags.StringVar(&f.caFile, "prometheus-ca-file", "", "File with the CAs that verify Prometheus. It may be rotated.")
	flags.StringVar(&f.certFile, "prometheus-client-tls-cert-file", "", "File with a client certificate. It may be rotated.")
	flags.StringVar(&f.keyFile, "prometheus-client-tls-key-file", "", "File with the client certificate's key.")
	flags.BoolVar(&f.inCluster, "prometheus-auth-incluster", false, "Send the pod's service account token, and trust the cluster's CA unless another is given.")
	flags.StringVar(&f.kubeconfig, "prometheus-auth-config", "", "Kubeconfig whose credentials and CA are used for Prometheus.")
	flags.StringArrayVar(&f.headers, "prometheus-header", nil, "Header to send, as Name=value. Repeatable. Put secret ones in --config.")
	flags.StringArrayVar(&f.match, "prometheus-match", nil, "Label matcher for every query, such as cluster=prod. Repeatable.")
	flags.StringArrayVar(&f.exporterMatch, "exporter-match", nil, "Label matcher for GPU series only, such as job=dcgm-exporter, to trust no other source. Repeatable.")
	flags.StringSliceVar(&f.dialects, "enable-dialects", nil, "Dialects to read that are off by default: tke, trtllm-kv-cache.")
}

// ReadConfig returns the text of the config file, or nil if there is none.
func (f *Flags) ReadConfig() ([]byte, error) {
	if f.ConfigFile == "" {
		return nil, nil
	}
	text, err := config.Read(f.ConfigFile)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	return text, nil
}

// Load reads the config file and builds the setup.
func (f *Flags) Load() (poll.Setup, error) {
	text, err := f.ReadConfig()
	if err != nil {
		withoutFile := *f
		withoutFile.ConfigFile = ""
		_, others := withoutFile.Setup(nil)
		return poll.Setup{}, errors.Join(err, others)
	}
	return f.Setup(text)
}

// Setup combines the flags with the config file's text. It reports every problem
// at once, and does not touch the network.
func (f *Flags) Setup(text []byte) (poll.Setup, error) {
	settings := config.Default()
	var problems []error
	if f.ConfigFile != "" {
		if parsed, err := config.Parse(f.ConfigFile, text); err != nil {
			problems = append(problems, err)
		} else {
			settings = parsed
		}
	}
	endpoint, badURL := f.endpoint()
	catalog, badChoices := f.catalog(settings.Choices)
	problems = append(problems, badURL, badChoices, f.applyHeaders(&settings.Auth.HTTP), f.applyCredentials(&settings.Auth))
	verb := strings.ToUpper(f.verb)
	if verb != http.MethodGet && verb != http.MethodPost {
		problems = append(problems, fmt.Errorf("--prometheus-verb must be GET or POST, not %q", f.verb))
	}
	if f.Timeout <= 0 {
		problems = append(problems, errors.New("--prometheus-timeout must be positive"))
	}
	if err := errors.Join(problems...); err != nil {
		return poll.Setup{}, err
	}
	client, err := querier.New(querier.Config{URL: endpoint, Auth: settings.Auth, Method: verb, Params: settings.Params, Timeout: f.Timeout})
	return poll.Setup{Catalog: catalog, Backend: scopedClient{client, scopeOf(settings)}}, err
}

// endpoint never quotes the URL, which may hold a password.
func (f *Flags) endpoint() (*url.URL, error) {
	const example = "such as http://prometheus-operated.monitoring.svc:9090"
	if f.URL == "" {
		return nil, errors.New("--prometheus-url is required, " + example)
	}
	endpoint, err := url.Parse(f.URL)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Hostname() == "" {
		return nil, errors.New("--prometheus-url must be an http:// or https:// URL, " + example)
	}
	// Cloud consoles show the endpoint with this on its end.
	endpoint.Path = strings.TrimSuffix(strings.TrimSuffix(endpoint.Path, "/"), "/api/v1/query")
	return endpoint, nil
}

func (f *Flags) catalog(choices dialect.Choices) (*dialect.Catalog, error) {
	var problems []error
	add := func(flag string, texts []string, to *[]dialect.Matcher) {
		for _, text := range texts {
			matcher, err := dialect.ParseMatcher(text)
			if *to = append(*to, matcher); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", flag, err))
			}
		}
	}
	add("--prometheus-match", f.match, &choices.Match)
	add("--exporter-match", f.exporterMatch, &choices.ExporterMatch)
	choices.Enable = slices.Concat(choices.Enable, f.dialects)
	catalog, err := dialect.NewCatalog(choices)
	if err != nil {
		problems = append(problems, fmt.Errorf("--enable-dialects: %w", err))
	}
	return catalog, errors.Join(problems...)
}

func (f *Flags) applyHeaders(settings *promconfig.HTTPClientConfig) error {
	var problems []error
	headers := map[string]promconfig.Header{}
	for i, text := range f.headers {
		name, value, found := strings.Cut(text, "=")
		name = http.CanonicalHeaderKey(name)
		_, reserved := promconfig.ReservedHeaders[name]
		switch scheme, credentials, _ := strings.Cut(value, " "); {
		case !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			problems = append(problems, fmt.Errorf("--prometheus-header number %d must be Name=value, on one line", i+1))
		case name == "Authorization":
			settings.Authorization = &promconfig.Authorization{Type: scheme, Credentials: promconfig.Secret(credentials)}
		case reserved:
			problems = append(problems, fmt.Errorf("--prometheus-header cannot set %s, which the adapter sets itself", name))
		default:
			headers[name] = promconfig.Header{Secrets: append(headers[name].Secrets, promconfig.Secret(value))}
		}
	}
	if len(headers) > 0 {
		merged := map[string]promconfig.Header{}
		if settings.HTTPHeaders != nil {
			for name, header := range settings.HTTPHeaders.Headers {
				merged[http.CanonicalHeaderKey(name)] = header
			}
		}
		maps.Copy(merged, headers)
		settings.HTTPHeaders = &promconfig.Headers{Headers: merged}
	}
	return errors.Join(problems...)
}

func (f *Flags) applyCredentials(auth *querier.Auth) error {
	var problems []error
	file := func(flag, path string, setting *string) {
		if path == "" {
			return
		}
		if _, err := os.ReadFile(path); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", flag, err))
		}
		*setting = path
	}
	var token string
	tls := &auth.HTTP.TLSConfig
	if f.inCluster {
		file("--prometheus-auth-incluster", serviceAccount+"token", &token)
		if tls.CAFile == "" && tls.CA == "" {
			tls.CAFile = serviceAccount + "ca.crt"
		}
	}
	file("--prometheus-token-file", f.tokenFile, &token)
	file("--prometheus-ca-file", f.caFile, &tls.CAFile)
	file("--prometheus-client-tls-cert-file", f.certFile, &tls.CertFile)
	file("--prometheus-client-tls-key-file", f.keyFile, &tls.KeyFile)
	if token != "" {
		auth.HTTP.Authorization = &promconfig.Authorization{Type: "Bearer", CredentialsFile: token}
	}
	if (f.certFile == "") != (f.keyFile == "") {
		problems = append(problems, errors.New("--prometheus-client-tls-cert-file and --prometheus-client-tls-key-file go together"))
	}
	if f.kubeconfig != "" {
		if err := f.applyKubeconfig(auth); err != nil {
			problems = append(problems, fmt.Errorf("--prometheus-auth-config: %w", err))
		}
	}
	return errors.Join(problems...)
}

func (f *Flags) applyKubeconfig(auth *querier.Auth) error {
	if settings := &auth.HTTP; settings.Authorization != nil || settings.BasicAuth != nil || settings.OAuth2 != nil || settings.TLSConfig != (promconfig.TLSConfig{}) {
		return errors.New("it replaces the other credentials and TLS settings: remove those")
	}
	kubeconfig, err := clientcmd.BuildConfigFromFlags("", f.kubeconfig)
	if err != nil {
		return err
	}
	if auth.Transport, err = rest.TransportFor(kubeconfig); err == nil && auth.HTTP.HTTPHeaders != nil {
		auth.Transport = promconfig.NewHeadersRoundTripper(auth.HTTP.HTTPHeaders, auth.Transport)
	}
	return err
}
