package server

import (
	"context"
	"net/http"
)

// shedConnections asks callers to reconnect once stop has ended. kube-apiserver
// would otherwise keep its connection to this replica, long after the replica
// left the Service, and be refused when the shutdown delay is over.
func shedConnections(stop context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stop.Err() != nil {
			w.Header().Set("Connection", "close") // a GOAWAY on HTTP/2
		}
		next.ServeHTTP(w, r)
	})
}
