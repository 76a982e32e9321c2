package cluster

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
)

// quietServer is an API server with no objects. Its watches end on time, unless a fault answers them.
type quietServer struct {
	fault atomic.Pointer[roundTrip]
}

type roundTrip func(*http.Request) (*http.Response, error)

func reply(body io.Reader) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}, nil
}

// silence is a stream with no events. It ends after a time, or when the caller gives up.
func silence(r *http.Request, lasts time.Duration) (*http.Response, error) {
	events, stream := io.Pipe()
	go func() {
		select {
		case <-time.After(lasts):
		case <-r.Context().Done():
		}
		stream.CloseWithError(r.Context().Err())
	}()
	return reply(events)
}

func (s *quietServer) RoundTrip(r *http.Request) (*http.Response, error) {
	if fault := s.fault.Load(); fault != nil {
		return (*fault)(r)
	}
	if r.FormValue("watch") == "true" {
		seconds, _ := strconv.Atoi(r.FormValue("timeoutSeconds"))
		return silence(r, time.Duration(seconds)*time.Second)
	}
	if strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		return reply(strings.NewReader(`{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","metadata":{"resourceVersion":"1"}}`))
	}
	return reply(strings.NewReader(`{"metadata":{"resourceVersion":"1"}}`))
}

func TestCurrentNeedsEvidence(t *testing.T) {
	// The stock handler sleeps by the real clock, which a fake one never reaches.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	t.Cleanup(func() { utilruntime.ErrorHandlers = handlers })

	for name, fault := range map[string]roundTrip{
		"connections are closed": func(*http.Request) (*http.Response, error) { return nil, io.EOF },
		"they are closed after a while": func(*http.Request) (*http.Response, error) {
			time.Sleep(watchTerm + time.Second)
			return nil, io.EOF
		},
		"streams never end": func(r *http.Request) (*http.Response, error) { return silence(r, time.Hour) },
		"requests hang": func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &quietServer{}
				watcher, err := NewWatcher(&rest.Config{Host: "http://apiserver.invalid", Transport: server})
				if err != nil {
					t.Fatal(err)
				}
				go watcher.Run(t.Context())
				wantFor := func(want bool, after time.Duration) {
					t.Helper()
					time.Sleep(after)
					for second := range 60 {
						if watcher.Current() != want || !watcher.Synced() {
							t.Fatalf("after %s and %d s, Current is %t and Synced %t", after, second, watcher.Current(), watcher.Synced())
						}
						time.Sleep(time.Second)
					}
				}
				wantFor(true, time.Second)
				server.fault.Store(&fault)
				wantFor(false, 2*watchTerm+watchGrace)
				server.fault.Store(nil)
				wantFor(true, pageTimeout+2*watchTerm)
			})
		})
	}
}
