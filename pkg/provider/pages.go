package provider

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/pkg/report"
)

// maxReports is how many reports may be under way at once.
const maxReports = 8

// reportGate keeps reports from taking the memory and the cores that HPAs need. Its zero value is ready.
type reportGate struct {
	// turn is held while a page is worked out, so that all reports together use one core.
	turn     sync.Mutex
	underWay atomic.Int32
}

// streamReport sends one JSON document, and holds only one page of it at a time.
func (p *Provider) streamReport(w http.ResponseWriter, r *http.Request, request report.Request) error {
	underWay := p.reports.underWay.Add(1)
	defer p.reports.underWay.Add(-1)
	if underWay > maxReports {
		return apierrors.NewTooManyRequests("the adapter is busy with other reports", 1)
	}
	head, pages, err := p.server().PagedReport(r.Context(), request, &p.reports.turn)
	if err != nil {
		return err
	}
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}

	// The items are the last field. After an error the document stays unfinished, so that no reader takes it for whole.
	const end = "]}"
	w.Header().Set("Content-Type", "application/json")
	_, err = w.Write(bytes.TrimSuffix(text, []byte(end)))
	separator := ""
	for items := range pages {
		if err = errors.Join(err, writeItems(w, separator, items)); err != nil {
			break
		}
		separator = ","
	}
	if err == nil && r.Context().Err() == nil {
		_, _ = io.WriteString(w, end) // the caller has gone if this fails
	}
	return nil
}

func writeItems(w io.Writer, separator string, items []report.Item) error {
	list, err := json.Marshal(items)
	if err != nil {
		return err
	}
	withoutBrackets := list[1 : len(list)-1]
	_, err = w.Write(append([]byte(separator), withoutBrackets...))
	return err
}
