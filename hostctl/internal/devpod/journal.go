package devpod

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// entry is one line of DevPod's log.
type entry struct{ Message, Level string }

func parseEntry(line []byte) (parsed entry) {
	if json.Unmarshal(line, &parsed) != nil {
		return entry{Message: string(line)}
	}
	return parsed
}

// journal gathers DevPod's log, which is spread over both of its streams: the
// cause of a failed hook is an ordinary line on standard output.
type journal struct {
	mu       sync.Mutex
	progress io.Writer
	secrets  []string
	tail     program.Tail
}

func (j *journal) note(line []byte) {
	text := strings.TrimSpace(parseEntry(line).Message)
	for _, secret := range j.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintln(io.MultiWriter(&j.tail, j.progress), program.StripControls(text))
}

func (j *journal) failure(subcommand string) error {
	return fault.New(program.Failed, "`devpod %s` failed: %s", subcommand, cmp.Or(j.tail.Summary(), "it gave no reason")).Next("Fix that and try again.")
}

// run sends the log to j. Standard output goes there too, unless it has a place of its own.
func (j *journal) run(ctx context.Context, call program.Call) error {
	stdout, stderr := &program.Lines{Each: j.note}, &program.Lines{Each: j.note}
	call.Stderr = stderr
	if call.Stdout == nil {
		call.Stdout = stdout
	}
	code, err := program.Run(ctx, call)
	stdout.Flush()
	stderr.Flush()
	if err == nil && code != 0 {
		return j.failure(call.Args[0])
	}
	return err
}
