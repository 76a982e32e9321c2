package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/config"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// slots says who serves the three metrics APIs. Each is a Service, as namespace/name, or "" if it is free.
type slots struct {
	// ours is empty until this adapter answers. other is the other adapter.
	ours, other string
	// otherCustom are the versions of custom.metrics.k8s.io that the other adapter holds.
	otherCustom        []string
	external, resource string
}

func (s slots) bothRun() bool { return s.ours != "" && len(s.otherCustom) > 0 }

// replaced is the adapter that the move is from, or "". It may serve only external metrics.
func (s slots) replaced() string {
	if s.other == "" && s.external != s.ours {
		return s.external
	}
	return s.other
}

func readSlots(ctx context.Context, e *env.Env) (slots, error) {
	owners := map[string]string{}
	for _, name := range []string{"v1beta1.custom.", "v1beta2.custom.", "v1beta1.external.", "v1beta1."} {
		service, err := e.APIService(ctx, name+"metrics.k8s.io")
		if err != nil {
			return slots{}, err
		}
		if service != nil {
			owners[name] = service.Owner()
		}
	}
	s := slots{external: owners["v1beta1.external."], resource: owners["v1beta1."]}
	if _, err := e.Report(ctx, report.Request{}); err == nil {
		s.ours = owners["v1beta2.custom."]
	}
	for _, version := range []string{"v1beta2", "v1beta1"} {
		if owner := owners[version+".custom."]; owner != "" && owner != s.ours {
			s.other = owner
			s.otherCustom = append(s.otherCustom, version)
		}
	}
	return s, nil
}

// otherAdapter is what the move takes from the other adapter.
type otherAdapter struct {
	source string
	rules  []byte
	// flags are by name, without the dashes. They are unknown if the rules come from a file.
	flags map[string]string
}

func readFile(path string, stdin io.Reader) (otherAdapter, error) {
	if path == "-" {
		text, err := io.ReadAll(stdin)
		return otherAdapter{source: "standard input", rules: text}, err
	}
	text, err := config.Read(path)
	return otherAdapter{source: path, rules: text}, err
}

// readRunning goes from the APIService to its Service, to a pod, and to the file that the pod's --config names.
func readRunning(ctx context.Context, e *env.Env, s slots) (otherAdapter, error) {
	owner := s.replaced()
	if owner == "" {
		return otherAdapter{}, errors.New("no other adapter serves custom or external metrics in this cluster: to read a rules file, give -f FILE")
	}
	other, err := readService(ctx, e, owner)
	if err != nil {
		return other, fmt.Errorf("cannot read the rules of the adapter at %s: %w; save its rules file, and give it with -f FILE", owner, err)
	}
	return other, nil
}

func readService(ctx context.Context, e *env.Env, owner string) (otherAdapter, error) {
	client, err := e.Client()
	if err != nil {
		return otherAdapter{}, err
	}
	namespace, name, _ := strings.Cut(owner, "/")
	service, err := client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return otherAdapter{}, err
	}
	if len(service.Spec.Selector) == 0 {
		return otherAdapter{}, errors.New("its Service selects no pods")
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()})
	if err != nil {
		return otherAdapter{}, err
	}
	for _, pod := range pods.Items {
		flags, stored, found := findRules(&pod.Spec)
		if !found {
			continue
		}
		other := otherAdapter{source: fmt.Sprintf("%s %s/%s", stored.kind, namespace, stored.name), flags: flags}
		other.rules, err = stored.read(ctx, client, namespace)
		return other, err
	}
	return otherAdapter{}, errors.New("none of its pods has a --config file from a ConfigMap or a Secret")
}

// storedFile is one key of a ConfigMap or a Secret.
type storedFile struct{ kind, name, key string }

func (f storedFile) read(ctx context.Context, client kubernetes.Interface, namespace string) ([]byte, error) {
	if f.kind == "Secret" {
		secret, err := client.CoreV1().Secrets(namespace).Get(ctx, f.name, metav1.GetOptions{})
		return secret.Data[f.key], err
	}
	configMap, err := client.CoreV1().ConfigMaps(namespace).Get(ctx, f.name, metav1.GetOptions{})
	return []byte(configMap.Data[f.key]), err
}

func findRules(pod *corev1.PodSpec) (flags map[string]string, file storedFile, found bool) {
	for _, container := range pod.Containers {
		flags = flagsOf(slices.Concat(container.Command, container.Args))
		for _, mount := range container.VolumeMounts {
			// A mount is either the file itself, by subPath, or a folder above it.
			below, isInside := strings.CutPrefix(path.Clean(flags["config"])+"/", path.Clean(mount.MountPath)+"/")
			i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
			if !isInside || i < 0 {
				continue
			}
			if file = fileIn(pod.Volumes[i], path.Join(mount.SubPath, below)); file.kind != "" {
				return flags, file, true
			}
		}
	}
	return nil, storedFile{}, false
}

func fileIn(volume corev1.Volume, name string) storedFile {
	file := storedFile{key: name}
	var items []corev1.KeyToPath
	switch {
	case volume.ConfigMap != nil:
		file.kind, file.name, items = "ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Items
	case volume.Secret != nil:
		file.kind, file.name, items = "Secret", volume.Secret.SecretName, volume.Secret.Items
	}
	for _, item := range items {
		if item.Path == name {
			file.key = item.Key
		}
	}
	return file
}

// flagsOf reads --name=value, --name value and -n=value.
func flagsOf(args []string) map[string]string {
	flags := map[string]string{}
	for i, arg := range args {
		flag, isFlag := strings.CutPrefix(arg, "-")
		if !isFlag {
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimPrefix(flag, "-"), "=")
		if !hasValue && i+1 < len(args) {
			value = args[i+1]
		}
		flags[name] = value
	}
	return flags
}
