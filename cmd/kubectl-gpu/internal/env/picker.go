package env

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
)

// FlowControl is what an endpoint picker does with a request that finds no pod.
type FlowControl struct {
	// IsOn is false if it fails the request at once.
	IsOn bool
	// Wait is how long it holds the request. As in the picker's config, 0 means that there is no limit.
	Wait time.Duration
	// Setting is the key under flowControl that sets Wait.
	Setting string
}

// defaultPickerWait applies from release 0.10 of llm-d's router. Earlier ones have no limit by default.
const defaultPickerWait = time.Minute

// PickerFlowControl reads the settings of one pod of an endpoint picker.
func (e *Env) PickerFlowControl(ctx context.Context, picker gpu.Ref) (FlowControl, error) {
	client, err := e.Client()
	if err != nil {
		return FlowControl{}, err
	}
	pod, err := client.CoreV1().Pods(picker.Namespace).Get(ctx, picker.Name, metav1.GetOptions{})
	if err != nil {
		return FlowControl{}, err
	}
	var text string
	for _, container := range pod.Spec.Containers {
		inline, file := configFlags(container)
		text = cmp.Or(text, inline)
		if text == "" && file != "" {
			if text, err = e.mountedFile(ctx, pod, container, file); err != nil {
				return FlowControl{}, err
			}
		}
	}
	if text == "" { // a shell or a script may still pass one
		return FlowControl{}, fmt.Errorf("pod/%s has neither --config-file nor --config-text as an argument of its own", pod.Name)
	}
	return parseFlowControl(text, slices.ContainsFunc(pod.Spec.Containers, enablesFlowControl))
}

// configFlags returns the two ways in which the picker takes its config.
func configFlags(container corev1.Container) (text, file string) {
	flags := pflag.NewFlagSet("picker", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.StringVar(&text, "config-text", "", "")
	flags.StringVar(&file, "config-file", "", "")
	_ = flags.Parse(slices.Concat(container.Command, container.Args)) // a sidecar's arguments may be anything
	return text, file
}

// enablesFlowControl finds the older way to turn it on.
func enablesFlowControl(container corev1.Container) bool {
	return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool {
		isOn, _ := strconv.ParseBool(variable.Value)
		return isOn && variable.Name == "ENABLE_EXPERIMENTAL_FLOW_CONTROL_LAYER"
	})
}

func parseFlowControl(text string, isOn bool) (FlowControl, error) {
	var config struct {
		FeatureGates []string
		FlowControl  struct{ DefaultRequestTTL, NoEndpointRequestTTL *metav1.Duration }
	}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return FlowControl{}, err
	}
	isOn = isOn || slices.Contains(config.FeatureGates, "flowControl") || slices.Contains(config.FeatureGates, "flowControl=true")
	flow := FlowControl{IsOn: isOn, Wait: defaultPickerWait, Setting: "defaultRequestTTL"}
	if ttl := config.FlowControl.DefaultRequestTTL; ttl != nil {
		flow.Wait = ttl.Duration
	}
	if ttl := config.FlowControl.NoEndpointRequestTTL; ttl != nil {
		flow.Wait, flow.Setting = ttl.Duration, "noEndpointRequestTTL"
	}
	return flow, nil
}

// mountedFile reads a container's file from the ConfigMap that it comes from.
func (e *Env) mountedFile(ctx context.Context, pod *corev1.Pod, container corev1.Container, file string) (string, error) {
	name, key, found := configMapKeyOf(pod, container, path.Clean(file))
	if !found {
		return "", fmt.Errorf("%s does not come from a ConfigMap", file)
	}
	client, _ := e.Client() // the pod was read with it
	configMap, err := client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	text, found := configMap.Data[key]
	if !found {
		return "", fmt.Errorf("configmap/%s has no key %s", name, key)
	}
	return text, nil
}

func configMapKeyOf(pod *corev1.Pod, container corev1.Container, file string) (name, key string, found bool) {
	for _, mount := range container.VolumeMounts {
		below, isInMount := strings.CutPrefix(file+"/", path.Clean(mount.MountPath)+"/")
		volume := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.ConfigMap != nil })
		if !isInMount || volume < 0 {
			continue
		}
		source := pod.Spec.Volumes[volume].ConfigMap
		key = path.Join(mount.SubPath, below)
		if i := slices.IndexFunc(source.Items, func(item corev1.KeyToPath) bool { return item.Path == key }); i >= 0 {
			key = source.Items[i].Key
		}
		return source.Name, key, true
	}
	return "", "", false
}
