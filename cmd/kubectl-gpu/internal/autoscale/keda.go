package autoscale

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/env"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/cmd/kubectl-gpu/internal/keda"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/gpu"
	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// kedaNotes says what KEDA needs, and where it acts unlike an HPA.
func (p *Plan) kedaNotes() string {
	const trust = "KEDA 2.18 and later must be told to trust kube-apiserver: " + keda.TrustAdvice + "."
	if p.sleepsBehindGateway() {
		return fmt.Sprintf("When the demand has been 0 for %d seconds, KEDA removes all pods at once.\n%s", p.secondsBeforeSleep(), trust)
	}
	return "The fallback needs KEDA 2.17 or later, or 2.18 for a target of type Value.\n" + trust
}

// secondsBeforeSleep is for the step to zero, which is KEDA's own. It waits as long as the HPA's steps down do.
func (p *Plan) secondsBeforeSleep() int32 { return *p.Behavior.ScaleDown.StabilizationWindowSeconds }

// wakePollSeconds is how often KEDA looks whether to wake a workload. With its default, a request would wait up to 30 seconds longer.
const wakePollSeconds = 5

// The few fields of KEDA's TriggerAuthentication that are used.
type (
	triggerAuthentication struct {
		SecretTargetRef []secretKey `json:"secretTargetRef"`
	}
	secretKey struct {
		Parameter string `json:"parameter"`
		Name      string `json:"name"`
		Key       string `json:"key"`
	}
)

// trigger reads the metric of one object with the account's credentials.
func (m Metric) trigger(source env.Target, pods gpu.Combine, activation float64, account string) keda.Trigger {
	options := m.Options
	if m.Outside == nil {
		options = m.withPods(pods)
	}
	endpoint := url.URL{
		Scheme: "https", Host: "kubernetes.default.svc",
		Path:     path.Join(report.APIPath, "namespaces", source.Namespace, source.Resource().GroupResource().String(), source.Name, m.Name),
		RawQuery: url.Values{"metricLabelSelector": {labels.Set(options).String()}}.Encode(),
	}
	t := keda.Trigger{Type: "metrics-api", MetricType: autoscalingv2.AverageValueMetricType, AuthenticationRef: corev1.LocalObjectReference{Name: account}}
	t.Metadata = map[string]string{
		"url": endpoint.String(), "valueLocation": "items.0.value", "authMode": "bearer",
		"targetValue": strconv.FormatFloat(m.Target, 'f', -1, 64), "activationTargetValue": strconv.FormatFloat(activation, 'f', -1, 64),
	}
	if m.Undivided {
		t.MetricType = autoscalingv2.ValueMetricType
	}
	return t
}

// keda returns a ScaledObject that reads the workload's total through kube-apiserver,
// and an account that may read those values and nothing else.
func (p *Plan) keda(activation float64, pods gpu.Combine) []Object {
	reader := metav1.ObjectMeta{Name: p.Workload.Name + "-gpu-metrics", Namespace: p.Workload.Namespace}
	token := reader
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: reader.Name}

	spec := keda.Spec{
		ScaleTargetRef: p.Workload.Reference(), MinReplicaCount: p.Min, MaxReplicaCount: p.Max,
		// While values are missing, hold the count. With 0 here, errors could take the workload to zero.
		Fallback: &keda.Fallback{FailureThreshold: 3, Replicas: max(1, p.Min), Behavior: "currentReplicasIfHigher"},
	}
	var rules []rbacv1.PolicyRule
	for _, m := range p.Metrics {
		source := *cmp.Or(m.Outside, &p.Workload)
		spec.Triggers = append(spec.Triggers, m.trigger(source, pods, activation, reader.Name))
		rules = append(rules, rbacv1.PolicyRule{
			APIGroups: []string{"custom.metrics.k8s.io"}, Resources: []string{source.Resource().GroupResource().String() + "/" + m.Name},
			ResourceNames: []string{source.Name}, Verbs: []string{"get"},
		})
	}
	spec.Advanced.HPA.Behavior = p.Behavior
	if p.sleepsBehindGateway() {
		spec.PollingInterval = wakePollSeconds
		spec.CooldownPeriod = p.secondsBeforeSleep()
		// Without this, a new ScaledObject takes an idle workload to zero at once.
		spec.InitialCooldownPeriod = p.secondsBeforeSleep()
		// From KEDA 2.19, a fallback counts as traffic, so a few failed reads would wake the workload or keep it awake.
		// With none, KEDA also holds the size while values are missing.
		spec.Fallback = nil
	}
	core := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }
	rbac := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}
	return []Object{
		&corev1.ServiceAccount{TypeMeta: core("ServiceAccount"), ObjectMeta: reader},
		&corev1.Secret{TypeMeta: core("Secret"), ObjectMeta: token, Type: corev1.SecretTypeServiceAccountToken},
		&rbacv1.Role{TypeMeta: rbac("Role"), ObjectMeta: reader, Rules: rules},
		&rbacv1.RoleBinding{
			TypeMeta: rbac("RoleBinding"), ObjectMeta: reader, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: reader.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: reader.Name, Namespace: reader.Namespace}},
		},
		withSpec(gpu.Ref{Namespace: reader.Namespace, Name: reader.Name}, keda.APIVersion, "TriggerAuthentication", triggerAuthentication{[]secretKey{
			{"token", reader.Name, corev1.ServiceAccountTokenKey}, {"ca", reader.Name, corev1.ServiceAccountRootCAKey},
		}}),
		withSpec(p.Workload.Ref(), keda.APIVersion, keda.Kind, spec),
	}
}
