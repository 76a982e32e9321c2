// Package chartvalues checks the two parts of the chart's values that become the adapter's files: config and rules.
package chartvalues

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/feature/promrules"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/dialect"
)

// chartName is the key under which a parent chart holds the values.
const chartName = "gpu-metrics-adapter"

type tree = map[string]any

// Checked is what the values give.
type Checked struct {
	Catalog *dialect.Catalog
	Rules   *promrules.File
}

// Check merges the values files, makes the adapter's files from them as the chart does, and parses those.
// It opens no file that the config names, since those exist only in the pod.
func Check(paths []string) (Checked, error) {
	values, err := read(paths)
	if err != nil {
		return Checked{}, err
	}
	catalog, badConfig := checkConfig(values["config"])
	rules, badRules := checkRules(values["rules"])
	if err := errors.Join(badConfig, badRules); err != nil {
		return Checked{}, errors.New(withKeysOfValues(err.Error()))
	}
	for i, warning := range rules.Warnings {
		rules.Warnings[i] = withKeysOfValues(warning)
	}
	return Checked{catalog, rules}, nil
}

func read(paths []string) (tree, error) {
	values := tree{}
	for _, path := range paths {
		text, err := config.Read(path)
		if err != nil {
			return nil, fmt.Errorf("--values: %w", err)
		}
		var file tree
		if err := yaml.Unmarshal(text, &file); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if own, isParent := file[chartName].(tree); isParent {
			file = own
		}
		merge(values, file)
	}
	return values, nil
}

// merge follows Helm: maps are merged, and any other value replaces the earlier one.
func merge(into, from tree) {
	for key, value := range from {
		earlier, wasMap := into[key].(tree)
		later, isMap := value.(tree)
		if wasMap && isMap {
			merge(earlier, later)
		} else {
			into[key] = value
		}
	}
}

func checkConfig(value any) (*dialect.Catalog, error) {
	section, isMap := value.(tree)
	if !isMap && value != nil {
		return nil, errors.New(`config: must be a set of "key: value" lines`)
	}
	file := tree{"version": 1}
	merge(file, section)
	text, err := yaml.Marshal(file)
	if err != nil {
		return nil, err
	}
	parsed, err := config.Parse("config", text)
	if err != nil {
		return nil, err
	}
	return dialect.NewCatalog(parsed.Choices)
}

func checkRules(value any) (*promrules.File, error) {
	section, isMap := value.(tree)
	if !isMap && value != nil {
		return nil, errors.New("rules: must have the keys custom or external. To check a rules file, use --rules")
	}
	text, err := yaml.Marshal(tree{"rules": section["custom"], "externalRules": section["external"]})
	if err != nil {
		return nil, err
	}
	file, err := promrules.Parse("rules", text)
	if name, _ := section["existing"].(string); name != "" && err == nil {
		file.Warnings = append(file.Warnings, "the file in rules.existing was not checked: give it to --rules")
	}
	return file, err
}

var (
	lineNumber = regexp.MustCompile(`(?m)^(config|rules):\d+: `)
	ruleLists  = strings.NewReplacer("rules.rules", "rules.custom", "rules.externalRules", "rules.external")
)

// withKeysOfValues names each place by its key in the values. The line numbers are those of files that the user never sees.
func withKeysOfValues(message string) string {
	return ruleLists.Replace(lineNumber.ReplaceAllString(message, "$1."))
}
