// Package envelope reads what every reply of Prometheus's API has around its data, and decides whether the reply is whole.
package envelope

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient accepts repeated names and invalid UTF-8, so that one workload's odd label does not cost the whole fleet its values.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// The ways in which a reply can be of no use. Read's error wraps one of them.
var (
	ErrMalformed = errors.New("the reply is not a success of Prometheus's API")
	ErrCutOff    = errors.New("the reply ends early")
	ErrPartial   = errors.New("the reply lacks data")
)

// Read hands the reply's data to readData, which must consume it. After an error, discard what it saw.
func Read(body io.Reader, readData func(*jsontext.Decoder) error) error {
	reply := struct {
		Status    string     `json:"status"`
		Data      dataReader `json:"data"`
		Warnings  []string   `json:"warnings"`
		IsPartial bool       `json:"isPartial"`
	}{Data: readData}

	// This reads to the end of the body, which checks gzip's checksum and frees the connection.
	err := json.UnmarshalRead(body, &reply, Lenient)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: %w", ErrCutOff, err)
	case err != nil:
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	case reply.Status != "success":
		return ErrMalformed
	case reply.IsPartial:
		return fmt.Errorf("%w: isPartial is set", ErrPartial)
	}
	return CheckWarnings(reply.Warnings)
}

// CheckWarnings returns an error that wraps ErrPartial if any of a reply's warnings means lost data.
func CheckWarnings(warnings []string) error {
	for _, warning := range warnings {
		if !isRemark(warning) {
			return fmt.Errorf("%w: %.300q", ErrPartial, warning)
		}
	}
	return nil
}

// Into returns a reader of data that fills a value.
func Into(value any) func(*jsontext.Decoder) error {
	return func(decoder *jsontext.Decoder) error { return json.UnmarshalDecode(decoder, value) }
}

type dataReader func(*jsontext.Decoder) error

func (read *dataReader) UnmarshalJSONFrom(decoder *jsontext.Decoder) error { return (*read)(decoder) }

// isRemark reports whether a warning is about a query's style, or counts such warnings that Prometheus has left out.
// Any other warning means that a store has failed or that the result was cut short.
func isRemark(warning string) bool {
	return strings.HasPrefix(warning, "PromQL ") || strings.HasSuffix(warning, " annotations omitted")
}
