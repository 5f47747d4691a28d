package audit

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// SearchText is what a person may search an entry by, with a line for each part: its tool, the
// text of its arguments, its step and its outcome. Every kind of failure also has the word "failed".
func (e Entry) SearchText() string {
	var parts []string
	switch {
	case e.Guard != nil:
		parts = []string{"memory guard", e.Guard.Job, e.Guard.Process, e.Guard.Action, e.Guard.Cause}
	case e.Job != nil:
		parts = append(e.Job.outcomeWords("ok"), "job ended", e.Job.Command)
	default:
		parts = append(append(e.outcomeWords(e.Outcome), e.Tool), stringValues(e.Arguments)...)
		if e.Checkpoint != "" {
			parts = append(parts, "step "+e.Checkpoint)
		}
	}
	return strings.Join(parts, "\n") + "\n"
}

// outcomeWords has the outcome as the log spells it, and as the dashboard does.
func (e CommandEnd) outcomeWords(outcome string) []string {
	status := e.status(outcome)
	words := []string{e.JobID, status}
	if e.ExitCode != nil {
		words = append(words, fmt.Sprint("exit ", *e.ExitCode))
	}
	switch status {
	case "ok":
		return words
	case "cancelled":
		return append(words, "stopped")
	case "partial":
		return append(words, "partly done", "failed")
	case "memory_guard":
		return append(words, "ended by the guard", "failed")
	case "oom_killer":
		return append(words, "killed by the kernel", "failed")
	}
	return append(words, "failed")
}

// stringValues lists the strings in some JSON, without the names of its members.
func stringValues(data []byte) (values []string) {
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	for {
		token, err := in.ReadToken()
		if err != nil {
			return values
		}
		if within, read := in.StackIndex(in.StackDepth()); token.Kind() == '"' && (within != '{' || read%2 == 0) {
			values = append(values, token.String())
		}
	}
}
