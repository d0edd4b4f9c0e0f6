package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/postern/postern/internal/names"
)

// printLines prints text with its line breaks, and with nothing else that a terminal would obey.
func printLines(w io.Writer, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(w, names.Printable(strings.TrimSuffix(line, "\n")))
	}
}

// printJSON prints v, indented.
func printJSON[T any](cmd *cobra.Command, v T) error {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	printLines(cmd.OutOrStdout(), out.String())
	return nil
}

// printTable prints rows in aligned columns.
func printTable(cmd *cobra.Command, rows [][]string) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = names.Printable(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// checkedWriter remembers a failed write, so that output cut short by a full disk is never taken for whole.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil && !errors.Is(err, syscall.EPIPE) { // a reader such as head wants no more
		w.err = fmt.Errorf("the command ran, but its output is incomplete: %w", err)
	}
	return n, err
}
