package selftest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

type reply struct {
	status int
	body   string
}

var (
	healthy     = reply{http.StatusOK, `{"version":"v1"}`}
	loading     = reply{http.StatusOK, `{"version":"v1","adapter":{"problem":{"reason":"Loading","cause":"not yet"}}}`}
	faulty      = reply{http.StatusOK, `{"version":"v1","adapter":{"problem":{"reason":"Unreachable","cause":"it is down"}}}`}
	foreign     = reply{http.StatusOK, `{"kind":"MetricValueList"}`}
	forbidden   = reply{status: http.StatusForbidden}
	unavailable = reply{status: http.StatusServiceUnavailable}
)

// runAgainst runs the self-test against a server that gives the replies in turn. The time is up when it asks for one more.
func runAgainst(t *testing.T, replies []reply) error {
	ctx, timeIsUp := context.WithTimeout(t.Context(), time.Minute)
	defer timeIsUp()
	var served atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn := int(served.Add(1)) - 1
		if turn >= len(replies) {
			timeIsUp()
			<-r.Context().Done()
			return
		}
		w.WriteHeader(replies[turn].status)
		_, _ = io.WriteString(w, replies[turn].body)
	}))
	defer server.Close()
	client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL})
	return run(ctx, client.RESTClient(), "team", io.Discard)
}

func TestWaitsForANewAdapter(t *testing.T) {
	t.Parallel()
	if err := runAgainst(t, []reply{forbidden, unavailable, loading, healthy}); err != nil {
		t.Fatal(err)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for says, replies := range map[string][]reply{
		"it is down":            {faulty, healthy},
		"not yet":               {loading},
		"not a report":          {foreign},
		"in the namespace team": {forbidden},
		"pods are Ready":        {unavailable},
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			if err := runAgainst(t, replies); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("got %v", err)
			}
		})
	}
}
