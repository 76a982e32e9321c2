package querier

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/internal/base/envelope"
)

// Fault is a kind of backend failure. Unlike an error's text, it is safe to
// show to any caller: it holds no address and no credential.
type Fault string

// The kinds of failure.
const (
	Unreachable  Fault = "Unreachable"
	BadTLS       Fault = "BadTLS"
	Timeout      Fault = "Timeout"
	NoIdentity   Fault = "NoIdentity"
	Unauthorized Fault = "Unauthorized"
	Throttled    Fault = "Throttled"
	Unavailable  Fault = "Unavailable"
	Refused      Fault = "Refused"
	NotAnAPI     Fault = "NotAnAPI"
	CutOff       Fault = "CutOff"
	Partial      Fault = "Partial"
	TooLarge     Fault = "TooLarge"
)

var advice = map[Fault]struct{ cause, next string }{
	Unreachable:  {"Prometheus is unreachable", "check that it runs, --prometheus-url, and any NetworkPolicy"},
	BadTLS:       {"the TLS handshake with Prometheus fails", "check the CA (--prometheus-ca-file, or the chart's prometheus.caSecret), the client certificate and the URL's scheme"},
	Timeout:      {"Prometheus does not answer in time", "check its load, or raise --prometheus-timeout"},
	NoIdentity:   {"the adapter cannot load its credentials for Prometheus", "check the mounted Secret or the cloud identity; its log has the error"},
	Unauthorized: {"Prometheus refuses the adapter's credentials", "check the token, certificate or tenant header that it is given"},
	Throttled:    {"Prometheus is rate-limiting the adapter", "raise the backend's query quota, or --poll-interval"},
	Unavailable:  {"Prometheus answers with a server error", "check its health and its log"},
	Refused:      {"Prometheus refuses the query", "see the adapter's log; over a limit, narrow it with --prometheus-match or --max-window"},
	NotAnAPI:     {"the reply is not from a Prometheus API", "check the path in --prometheus-url, and any login proxy on the way"},
	CutOff:       {"Prometheus's reply was cut off", "check its health, and the timeouts of any proxy on the way"},
	Partial:      {"Prometheus says that its reply is incomplete", "see the adapter's log for the warning, and fix the store that it names"},
	TooLarge:     {"Prometheus's reply is over the adapter's limits", "narrow it with --prometheus-match, or lower --max-window"},
}

// Cause is a clause that says what is wrong.
func (f Fault) Cause() string { return advice[f].cause }

// NextStep says what the reader can do about it.
func (f Fault) NextStep() string { return advice[f].next }

// Error is any failure of a query. Its text is for the operator's log.
type Error struct {
	Fault Fault
	// RetryAfter is how long the backend asked to be left alone.
	RetryAfter time.Duration
	Err        error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Fault.Cause(), e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// FaultOf classifies an error from this package. It is empty for nil.
func FaultOf(err error) Fault {
	if err == nil {
		return ""
	}
	return classify(err).Fault
}

func fail(fault Fault, format string, args ...any) *Error {
	return &Error{Fault: fault, Err: fmt.Errorf(format, args...)}
}

// classify sorts an error from the HTTP client.
func classify(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if fault := faultOfReply(err); fault != "" {
		return &Error{Fault: fault, Err: err}
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL's parameters may hold a secret
	}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &Error{Fault: Timeout, Err: err}
	case unverified, notTLS, errors.Is(err, http.ErrSchemeMismatch), operation != nil && operation.Op == "remote error":
		return &Error{Fault: BadTLS, Err: err}
	case isCredentialError(err):
		return &Error{Fault: NoIdentity, Err: err}
	default:
		return &Error{Fault: Unreachable, Err: err}
	}
}

// faultOfReply is empty unless the error comes from reading a reply's envelope.
func faultOfReply(err error) Fault {
	switch {
	case errors.Is(err, envelope.ErrPartial):
		return Partial
	case errors.Is(err, envelope.ErrCutOff):
		return CutOff
	case errors.Is(err, envelope.ErrMalformed):
		return NotAnAPI
	default:
		return ""
	}
}

func faultOfStatus(status int) Fault {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired:
		return Unauthorized
	case status == http.StatusTooManyRequests:
		return Throttled
	case status == http.StatusBadRequest, status == http.StatusUnprocessableEntity, status == http.StatusRequestEntityTooLarge:
		return Refused
	case status >= 499: // Prometheus's own code for a cancelled query
		return Unavailable
	default:
		return NotAnAPI
	}
}
