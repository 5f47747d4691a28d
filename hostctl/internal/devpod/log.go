package devpod

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// logEntry is one line of DevPod's log.
type logEntry struct{ Message, Level string }

func parseEntry(line []byte) (parsed logEntry) {
	if json.Unmarshal(line, &parsed) != nil {
		return logEntry{Message: string(line)}
	}
	return parsed
}

// logCollector gathers DevPod's log from both of its streams. DevPod prints the cause of a
// failed hook on standard output.
type logCollector struct {
	mu       sync.Mutex
	progress io.Writer
	secrets  []string
	tail     program.Tail
}

func (l *logCollector) add(line []byte) {
	text := strings.TrimSpace(parseEntry(line).Message)
	for _, secret := range l.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintln(io.MultiWriter(&l.tail, l.progress), program.StripControls(text))
}

func (l *logCollector) failure(subcommand string) error {
	return fault.New(program.Failed, "`devpod %s` failed: %s", subcommand, cmp.Or(l.tail.Summary(), "it gave no reason")).Next("Fix that and try again.")
}

// run runs DevPod and collects its log. That includes standard output, unless the call already
// has a writer for it.
func (l *logCollector) run(ctx context.Context, call program.Call) error {
	stdout, stderr := &program.Lines{Each: l.add}, &program.Lines{Each: l.add}
	call.Stderr = stderr
	if call.Stdout == nil {
		call.Stdout = stdout
	}
	code, err := program.Run(ctx, call)
	stdout.Flush()
	stderr.Flush()
	if err == nil && code != 0 {
		return l.failure(call.Args[0])
	}
	return err
}
