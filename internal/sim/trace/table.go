package trace

import (
	"errors"
	"fmt"
	"slices"
)

type role int

const (
	timeRole role = iota
	promptRole
	generatedRole
	podRole
	utilizationRole
	loadRole
	roles
)

// row has the cells that have a role.
type row struct {
	line  int
	cells [roles]string
}

// table is a file of any format, as rows. It is read twice: once to learn how
// its columns are written, which only all their cells can tell, and once to add it up.
type table struct {
	// rows visits every row. It may reuse the row.
	rows      func(visit func(*row) error) error
	columns   []role
	separator rune
	// firstLine is the header's.
	firstLine int
	// labelsGPUs is set if the file itself shows that readings of one pod and time are of several GPUs.
	labelsGPUs bool

	count    int
	times    timeColumn
	numbers  [roles]numberColumn
	warnings warnings
}

func (t *table) has(r role) bool { return slices.Contains(t.columns, r) }

// trace goes by the columns to tell what kind it is.
func (t *table) trace() (*Trace, error) {
	switch {
	case t.has(promptRole) && t.has(generatedRole):
		return t.addUp(t.requests, promptRole, generatedRole)
	case t.has(promptRole) || t.has(generatedRole):
		return nil, errors.New("requests need both a context_tokens and a generated_tokens column: rename the other, or add it with zeros")
	case t.has(podRole):
		return t.addUp(t.pods, t.percentRole())
	case t.has(loadRole):
		return t.addUp(t.steps, loadRole)
	}
	return nil, errors.New("a utilization column needs a pod column beside it; for a number of busy pods, name the column load")
}

// addUp surveys the times and the amounts, and then lets sum read them.
func (t *table) addUp(sum func() (*Trace, error), amounts ...role) (*Trace, error) {
	if err := t.survey(amounts); err != nil {
		return nil, err
	}
	t.warnings = nil // the second reading meets them again
	trace, err := sum()
	if err != nil {
		return nil, err
	}
	trace.Warnings = t.warnings.sentences()
	return trace.checked()
}

func (t *table) survey(amounts []role) error {
	err := t.rows(func(r *row) error {
		t.count++
		t.times.see(r.line, r.cells[timeRole])
		for _, amount := range amounts {
			t.numbers[amount].see(r.line, r.cells[amount])
		}
		return nil
	})
	if err != nil {
		return err
	}
	if t.count == 0 {
		return fmt.Errorf("line %d: no rows follow the header", t.firstLine)
	}
	if err := t.times.settle(t.separator); err != nil {
		return err
	}
	for _, amount := range amounts {
		if err := t.numbers[amount].settle(amount, t.separator); err != nil {
			return err
		}
	}
	return nil
}

// timedRows visits each row with its time, in milliseconds from the earliest.
func (t *table) timedRows(visit func(r *row, millis int64) error) error {
	return t.rows(func(r *row) error {
		millis, err := t.times.elapsed(r.line, r.cells[timeRole])
		if err != nil {
			return err
		}
		return visit(r, millis)
	})
}

func (t *table) number(r *row, column role) float64 { return t.numbers[column].value(r.cells[column]) }

// blank is an empty trace as long as the table.
func (t *table) blank() (*Trace, error) { return blank(0, seconds(t.times.span())) }

func seconds(millis int64) float64 { return float64(millis) / 1000 }
