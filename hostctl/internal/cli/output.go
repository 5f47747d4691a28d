package cli

import (
	"encoding/json"
	"io"
	"os"

	"bulkhead/hostctl/internal/program"
)

func printJSON[T any](to io.Writer, value T) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// show prints a result as JSON if that was asked for, and otherwise in words.
func show[T any](a *app, result T, inWords func(out io.Writer)) error {
	if a.json {
		return printJSON(os.Stdout, result)
	}
	inWords(os.Stdout)
	return nil
}

// jsonLines prints each line of a stream as a JSON object of its own.
func jsonLines(stream string) *program.Lines {
	encoder := json.NewEncoder(os.Stdout)
	return &program.Lines{Each: func(line []byte) {
		_ = encoder.Encode(struct { // A reader that has gone cannot be told.
			Stream string `json:"stream"`
			Text   string `json:"text"`
		}{stream, string(line)})
	}}
}
