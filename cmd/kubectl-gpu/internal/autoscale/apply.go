package autoscale

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// outcome is what happened to one object, in kubectl's words.
type outcome string

const (
	created    outcome = "created"
	configured outcome = "configured"
	unchanged  outcome = "unchanged"
)

// applyAll tries every object before it changes any, so that a refusal leaves nothing half made.
func (o *options) applyAll(ctx context.Context, objects []Object) ([]outcome, error) {
	outcomes, err := o.applyEach(ctx, objects, []string{metav1.DryRunAll})
	if err != nil || o.dryRun == "server" {
		return outcomes, err
	}
	return o.applyEach(ctx, objects, nil)
}

func (o *options) applyEach(ctx context.Context, objects []Object, dryRun []string) ([]outcome, error) {
	config, err := o.Flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	var outcomes []outcome
	for _, object := range objects {
		kind := object.GetObjectKind().GroupVersionKind()
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		result, err := o.apply(ctx, client.Resource(resource).Namespace(object.GetNamespace()), object, dryRun)
		if apierrors.IsNotFound(err) && kind.Group == "keda.sh" {
			return nil, errors.New("KEDA is not installed in this cluster: install it, or leave out --keda")
		}
		if o.plan.Min == 0 && refusesZero(err) {
			return nil, errCannotScaleToZero
		}
		if err != nil {
			return nil, err
		}
		outcomes = append(outcomes, result)
	}
	return outcomes, nil
}

func (o *options) apply(ctx context.Context, client dynamic.ResourceInterface, object Object, dryRun []string) (outcome, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return "", err
	}
	wanted := &unstructured.Unstructured{Object: fields}
	existing, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
	switch {
	case err == nil:
		return o.update(ctx, client, existing, wanted, dryRun)
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err): // the right to create is enough
		return "", err
	case dryRun != nil && wanted.GetKind() == "RoleBinding":
		return created, nil // its Role does not exist yet, so a trial would fail
	default:
		_, err = client.Create(ctx, wanted, metav1.CreateOptions{DryRun: dryRun})
		return created, err
	}
}

// ownFields are those that this command writes. An update leaves all others as they are, such as labels.
var ownFields = []string{"spec", "rules", "subjects"}

func (o *options) update(ctx context.Context, client dynamic.ResourceInterface, existing, wanted *unstructured.Unstructured, dryRun []string) (outcome, error) {
	if target := targetOf(existing); target != targetOf(wanted) {
		return "", fmt.Errorf("%s already exists, and scales %s", nameOf(existing), target)
	}
	patch, err := patchOf(wanted)
	if err != nil {
		return "", err
	}
	// The server fills in defaults, so only its trial shows whether anything would change.
	tried, err := client.Patch(ctx, existing.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return "", err
	}
	// KEDA's operator adds an empty scalingModifiers, which means the same as none.
	for _, object := range []*unstructured.Unstructured{tried, existing} {
		removeIfEmpty(object, "spec", "advanced", "scalingModifiers")
	}
	differs := func(field string) bool { return !reflect.DeepEqual(tried.Object[field], existing.Object[field]) }
	if !slices.ContainsFunc(ownFields, differs) {
		return unchanged, nil
	}
	if !o.overwrite {
		return "", fmt.Errorf("%s already exists with other settings: add --overwrite to replace them", nameOf(existing))
	}
	_, err = client.Patch(ctx, existing.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{DryRun: dryRun})
	return configured, err
}

func removeIfEmpty(object *unstructured.Unstructured, path ...string) {
	if fields, _, _ := unstructured.NestedMap(object.Object, path...); len(fields) == 0 {
		unstructured.RemoveNestedField(object.Object, path...)
	}
}

// patchOf replaces each of our fields whole. Unlike an update, a patch cannot conflict with the controller, which writes the status all the time.
func patchOf(wanted *unstructured.Unstructured) ([]byte, error) {
	steps := []map[string]any{}
	for _, field := range ownFields {
		if value, isSet := wanted.Object[field]; isSet {
			steps = append(steps, map[string]any{"op": "add", "path": "/" + field, "value": value})
		}
	}
	return json.Marshal(steps)
}

// targetOf is the same for all objects that are no autoscaler. KEDA takes a missing kind for a Deployment.
func targetOf(object *unstructured.Unstructured) string {
	ref, _, _ := unstructured.NestedStringMap(object.Object, "spec", "scaleTargetRef")
	return strings.ToLower(cmp.Or(ref["kind"], "Deployment")) + "/" + ref["name"]
}

func nameOf(object Object) string {
	kind := object.GetObjectKind().GroupVersionKind().GroupKind()
	return strings.ToLower(kind.String()) + "/" + object.GetName()
}
