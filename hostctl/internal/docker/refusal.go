package docker

import (
	"bytes"
	"io"
	"strings"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/guest"
)

// execOutput is a command's standard output. The engine has no other place to
// say that it could not start the command, so it writes one line there that
// ends in CRLF. Only output that begins so costs a question to the engine.
type execOutput struct {
	to           io.Writer
	neverStarted func() bool

	begun   bool
	refusal string
}

func (o *execOutput) Write(p []byte) (int, error) {
	first := !o.begun
	o.begun = true
	if line, ok := bytes.CutSuffix(p, []byte("\r\n")); first && ok && o.neverStarted() {
		o.refusal = string(line)
		return len(p), nil
	}
	return o.to.Write(p)
}

// notStarted puts the runtime's refusal into a shell's terms. The exit code
// cannot tell the cases apart: older engines give 126 for them all.
func notStarted(command guest.Command, refusal string) error {
	says := func(text string) bool { return strings.Contains(strings.ToLower(refusal), text) }
	switch {
	case says("chdir"):
		return fault.New(guest.CannotExecute, "the folder %q cannot be entered in the workspace", command.Dir).
			Next("Check that it exists, and that the user may read it.")
	case says("executable file") && says("not found"), says("no such file or directory"):
		return fault.New(guest.NoSuchProgram, "there is no program %q in the workspace", command.Argv[0]).
			Next("Install it or give its path. Shell text, and what only a login shell has on PATH, goes after `sh -lc`.")
	}
	return fault.New(guest.CannotExecute, "%q could not be started in the workspace: %s", command.Argv[0], strings.TrimSuffix(refusal, ": unknown")).
		Next("Check that the user exists and may execute it.")
}
