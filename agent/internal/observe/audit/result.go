package audit

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"

	"bulkhead/agent/internal/fs/text"
)

// MaxResultText is about the most bytes that are kept of a message, and of an output.
const MaxResultText = 2 << 10

// Results have files of their own, because they may quote a file and the log's entries never do.
var resultFiles = fileNames{"results.jsonl", "results.1.jsonl"}

// Result explains how a call or a job went.
type Result struct {
	// Message says why it failed, or what the guard or the sandbox did to its command.
	Message string `json:"message,omitempty"`
	// Output is the end of what a finished command printed.
	Output string `json:"output,omitempty"`
}

type resultLine struct {
	Version int    `json:"v"`
	ID      string `json:"id"`
	Result
}

// keep stores a result without its credentials, and returns its id. The id is empty if the
// result is, or if it cannot be written.
func (l *Log) keep(result Result) string {
	if result == (Result{}) {
		return ""
	}
	result = Result{l.Redact(result.Message), l.RedactEnd(result.Output, MaxResultText)}
	if len(result.Message) > MaxResultText {
		result.Message = result.Message[:text.RuneStart(result.Message, MaxResultText)] + "…"
	}
	id := strconv.FormatUint(rand.Uint64(), 36)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.results.write(resultLine{Version, id, result}) != nil {
		return ""
	}
	return id
}

// RedactEnd gives at most the last limit bytes of an output, without its credentials. If the
// output is longer, a line with "…" stands for the rest. Give it more than limit bytes, since it
// cannot recognise a credential whose start is missing.
func (l *Log) RedactEnd(output string, limit int) string {
	masked := l.Redact(output)
	if len(output) <= limit {
		return masked
	}
	masked = masked[max(0, len(masked)-limit):]
	if _, whole, _ := strings.Cut(masked, "\n"); whole != "" {
		masked = whole
	}
	return "…\n" + strings.ToValidUTF8(masked, "\uFFFD")
}

// Result reads the result that an entry names. It is empty if it is no longer kept.
func (l *Log) Result(id string) (result Result, err error) {
	quoted := []byte(strconv.Quote(id))
	_, err = readLines(l.Dir(), resultFiles, Cursor{}, func(data []byte) {
		var line resultLine
		if bytes.Contains(data, quoted) && json.Unmarshal(data, &line) == nil && line.Version == Version && line.ID == id {
			// The agent that wrote it may have known fewer secrets.
			result = Result{l.Redact(line.Message), l.Redact(line.Output)}
		}
	})
	return result, err
}
