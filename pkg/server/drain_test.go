package server

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAStoppingReplicaShedsItsConnections(t *testing.T) {
	running, stop := context.WithCancel(t.Context())
	server := httptest.NewUnstartedServer(shedConnections(running, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RemoteAddr)
	})))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	connection := func() string {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		address, _ := io.ReadAll(response.Body)
		return string(address)
	}

	first := connection()
	if connection() != first {
		t.Error("a running replica dropped a connection")
	}
	stop()
	connection()
	if connection() == first {
		t.Error("a stopping replica kept its connection")
	}
}
