package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"bulkhead/hostctl/internal/program"
)

func printJSON[T any](to io.Writer, value T) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// show prints a result as JSON with --json, and otherwise as text.
func show[T any](a *app, result T, asText func(out io.Writer)) error {
	if a.json {
		return printJSON(a.out, result)
	}
	asText(a.out)
	return nil
}

// jsonLines prints each line of a stream as a JSON object of its own.
func (a *app) jsonLines(stream string) *program.Lines {
	encoder := json.NewEncoder(a.out)
	return &program.Lines{Each: func(line []byte) {
		_ = encoder.Encode(struct { // There is nowhere to report a failed write.
			Stream string `json:"stream"`
			Text   string `json:"text"`
		}{stream, string(line)})
	}}
}

// printTable aligns rows in columns, and quotes any cell that has unprintable characters.
func printTable(out io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = program.Printable(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // There is nowhere to report a failed write.
}
