// Package config reads the optional YAML file: backend credentials, dialects, gateways and users' own signals.
package config

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"

	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/strictyaml"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/querier"
)

const (
	version  = 1
	maxBytes = 1 << 20
)

// Config is a checked file.
type Config struct {
	Auth    querier.Auth
	Params  url.Values
	Choices dialect.Choices
}

// Default is the configuration with no file.
func Default() Config { return Config{Auth: querier.Auth{HTTP: promconfig.DefaultHTTPClientConfig}} }

// file is the format. Its keys are snake_case, as are those of Prometheus that it embeds.
type file struct {
	Version    int `yaml:"version"`
	Prometheus struct {
		HTTP          *promconfig.HTTPClientConfig `yaml:"http"`
		SigV4         *sigv4.SigV4Config           `yaml:"sigv4"`
		Azure         *querier.Azure               `yaml:"azure"`
		Google        *querier.Google              `yaml:"google"`
		Params        map[string]string            `yaml:"params"`
		Match         []string                     `yaml:"match"`
		ExporterMatch []string                     `yaml:"exporter_match"`
	} `yaml:"prometheus"`
	Dialects struct {
		Enable  []string      `yaml:"enable"`
		Disable []string      `yaml:"disable"`
		Define  []dialectSpec `yaml:"define"`
	} `yaml:"dialects"`
	Signals  []signalSpec  `yaml:"signals"`
	Gateways []gatewaySpec `yaml:"gateways"`
}

// Read returns a file's text, refusing one over the size limit.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", path)
	}
	return text, err
}

// Parse checks the text of the file at path. It reports every problem, each
// with its line, and quotes no value from the section that holds credentials.
func Parse(path string, text []byte) (Config, error) {
	var f file
	lines, err := strictyaml.Decode(path, text, &f)
	if errors.Is(err, strictyaml.ErrEmpty) {
		return Config{}, fmt.Errorf("%w: begin it with \"version: %d\"", err, version)
	}
	if err != nil {
		return Config{}, err
	}
	c := &checker{lines}
	config := c.convert(&f)
	config.Auth.HTTP.SetDirectory(filepath.Dir(path))
	return config, c.Err()
}

// checker turns the file's parts into settings, and collects their problems.
type checker struct{ *strictyaml.Checker }

func (c *checker) convert(f *file) Config {
	if f.Version != version {
		c.Fail("version", "write \"version: %d\", which is the format that this release reads", version)
	}
	p, config := &f.Prometheus, Default()
	if p.HTTP != nil {
		config.Auth.HTTP = *p.HTTP
	}
	config.Auth.SigV4, config.Auth.Azure, config.Auth.Google = p.SigV4, p.Azure, p.Google
	// "google:" with nothing after it is null to YAML, but plainly meant as a choice.
	if c.Has("prometheus.sigv4") && p.SigV4 == nil {
		config.Auth.SigV4 = &sigv4.SigV4Config{}
	}
	if c.Has("prometheus.azure") && p.Azure == nil {
		config.Auth.Azure = &querier.Azure{}
	}
	if c.Has("prometheus.google") {
		config.Auth.Google = &querier.Google{}
	}
	if err := config.Auth.Validate(); err != nil {
		c.Fail("prometheus", "%v", err)
	}
	config.Params = url.Values{}
	for name, value := range p.Params {
		if name == "query" || name == "time" || name == "limit" {
			c.Fail("prometheus.params."+name, "this parameter would change what is read: remove it")
		}
		config.Params.Set(name, value)
	}
	config.Choices = dialect.Choices{
		Match:         c.matchers("prometheus.match", p.Match),
		ExporterMatch: c.matchers("prometheus.exporter_match", p.ExporterMatch),
		Enable:        f.Dialects.Enable,
		Disable:       f.Dialects.Disable,
		Dialects:      c.dialects(f.Dialects.Define),
		Custom:        c.signals(f.Signals),
		Gateways:      c.gateways(f.Gateways),
	}
	c.dialectNames(&config.Choices)
	return config
}

func (c *checker) matchers(path string, texts []string) []dialect.Matcher {
	var matchers []dialect.Matcher
	for i, text := range texts {
		m, err := dialect.ParseMatcher(text)
		if err != nil {
			c.Fail(strictyaml.Item(path, i), "%v", err)
		}
		matchers = append(matchers, m)
	}
	return matchers
}
