// Package show prints for people and for programs.
package show

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o.
type Format struct {
	name    string
	allowed []string
	// NoHeaders is the value of --no-headers.
	NoHeaders bool
}

// AddFormat adds -o with json, yaml and any others.
func AddFormat(command *cobra.Command, others ...string) *Format {
	f := &Format{allowed: append(others, "json", "yaml")}
	command.Flags().VarP(f, "output", "o", "Output format: "+strings.Join(f.allowed, ", ")+".")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp)))
	return f
}

// AddNoHeaders adds kubectl's flag of that name.
func (f *Format) AddNoHeaders(command *cobra.Command) {
	command.Flags().BoolVar(&f.NoHeaders, "no-headers", false, "Print only the rows.")
}

// WithHeaders drops a table's first row if --no-headers is set.
func (f *Format) WithHeaders(rows [][]string) [][]string {
	if f.NoHeaders {
		return rows[1:]
	}
	return rows
}

func (f *Format) String() string { return f.name }

// Type is for pflag.
func (*Format) Type() string { return "format" }

// Set is for pflag.
func (f *Format) Set(name string) error {
	if f.name = name; !slices.Contains(f.allowed, name) {
		return fmt.Errorf("choose from %s", strings.Join(f.allowed, ", "))
	}
	return nil
}

// Structured reports whether the output is for a program.
func (f *Format) Structured() bool { return f.name == "json" || f.name == "yaml" }

// Encode writes a value as JSON if that was asked for, and otherwise as YAML.
func Encode[T any](w io.Writer, f *Format, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if text = append(text, '\n'); err == nil && f.name != "json" {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

// Text disarms anything in cluster data that a terminal would act on.
func Text(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Lines is Text that keeps line breaks.
func Lines(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\t", "  "), "\n")
	for i := range lines {
		lines[i] = Text(lines[i])
	}
	return strings.Join(lines, "\n")
}

// Terminal reports whether a person is watching w.
func Terminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Table aligns rows as kubectl does.
func Table(w io.Writer, indent string, rows [][]string) {
	aligned := printers.GetNewTabWriter(w)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
		}
		fmt.Fprintln(aligned, indent+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = aligned.Flush() // as with Fprint, a closed pipe needs no report
}

// CSV writes rows for a spreadsheet. A cell that one would run as a formula gets an apostrophe, which makes it text.
func CSV(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i := range row {
			row[i] = Text(row[i])
			if strings.IndexAny(strings.TrimSpace(row[i]), "=+-@") == 0 {
				row[i] = "'" + row[i]
			}
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}
