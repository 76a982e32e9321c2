// Package chartvalues checks the two parts of the chart's values that become the adapter's files: config and rules.
package chartvalues

import (
	"cmp"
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
	// Skipped has the paths of the files with neither config nor rules.
	Skipped []string
}

// Check merges the values files, makes the adapter's files from them as the chart does, and parses those.
// It opens no file that the config names, since those exist only in the pod.
func Check(paths []string) (Checked, error) {
	values := tree{}
	var skipped []string
	origins := map[string]string{}
	for _, path := range paths {
		file, err := read(path)
		if err != nil {
			return Checked{}, err
		}
		if file["config"] == nil && file["rules"] == nil {
			skipped = append(skipped, path)
		}
		_, mistakes := check(file)
		for _, mistake := range mistakes {
			origins[mistake] = path
		}
		merge(values, file)
	}
	checked, mistakes := check(values)
	if len(mistakes) > 0 {
		return Checked{}, withOrigins(mistakes, origins, paths)
	}
	checked.Skipped = skipped
	return checked, nil
}

// check returns one line for each mistake.
func check(values tree) (checked Checked, mistakes []string) {
	catalog, badConfig := checkConfig(values["config"])
	rules, badRules := checkRules(values["rules"])
	if err := errors.Join(badConfig, badRules); err != nil {
		return Checked{}, strings.Split(withKeysOfValues(err.Error()), "\n")
	}
	for i, warning := range rules.Warnings {
		rules.Warnings[i] = withKeysOfValues(warning)
	}
	return Checked{Catalog: catalog, Rules: rules}, nil
}

// withOrigins names the file that has each mistake. One that arises only in the merge gets all the files.
func withOrigins(mistakes []string, origins map[string]string, paths []string) error {
	var all []error
	for _, mistake := range mistakes {
		origin := cmp.Or(origins[mistake], strings.Join(paths, " + "))
		all = append(all, fmt.Errorf("%s: %s", origin, mistake))
	}
	return errors.Join(all...)
}

func read(path string) (tree, error) {
	text, err := config.Read(path)
	if err != nil {
		return nil, fmt.Errorf("--values: %w", err)
	}
	var file tree
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if own, isParent := file[chartName].(tree); isParent {
		return own, nil
	}
	return file, nil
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
	if section["default"] == true {
		return nil, errors.New("rules.default: this chart has no default rules. Run kubectl gpu migrate -o values, which copies them from the running prometheus-adapter")
	}
	existing, _ := section["existing"].(string)
	custom, _ := section["custom"].([]any)
	external, _ := section["external"].([]any)
	if existing != "" && len(custom)+len(external) > 0 {
		return nil, errors.New("rules.existing: cannot be combined with rules.custom or rules.external. Remove one of them")
	}
	text, err := yaml.Marshal(tree{"rules": section["custom"], "externalRules": section["external"]})
	if err != nil {
		return nil, err
	}
	file, err := promrules.Parse("rules", text)
	if existing != "" && err == nil {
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
