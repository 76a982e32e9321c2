package wire

import (
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// The HPA's worker would sleep on a time to retry.
func TestAnErrorNeverAsksForARetry(t *testing.T) {
	for code := range reasons {
		if _, retry := apierrors.SuggestsClientDelay(Error(code, "no value")); retry {
			t.Errorf("a %d asks for a retry", code)
		}
	}
	if err := Error(http.StatusServiceUnavailable, "no %s", "value"); !apierrors.IsServiceUnavailable(err) || err.Error() != "no value" {
		t.Errorf("got %#v", err)
	}
}

// The RBAC rules of the main report guard only the routes beside it.
func TestARouteStandsBesideTheMainReport(t *testing.T) {
	for _, namespace := range []string{"", "team"} {
		if got, want := Path(namespace, "v1"), (report.Request{Namespace: namespace}).Path(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
