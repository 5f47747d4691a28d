package docker

import (
	"bytes"
	"io"
	"strings"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/internal/fault"
)

// execOutput passes on a command's standard output, and catches the engine's own error in it.
// If the engine cannot start a command, it writes the reason there as one line that ends in
// CRLF. When the first write looks like that, neverStarted asks the engine whether it is so.
type execOutput struct {
	to           io.Writer
	neverStarted func() bool

	begun      bool
	startError string
}

func (o *execOutput) Write(p []byte) (int, error) {
	first := !o.begun
	o.begun = true
	if line, ok := bytes.CutSuffix(p, []byte("\r\n")); first && ok && o.neverStarted() {
		o.startError = string(line)
		return len(p), nil
	}
	return o.to.Write(p)
}

// startFailure turns the runtime's message into the error that a shell would give. It must
// read the text, because older engines use exit code 126 for every case.
func startFailure(command guest.Command, startError string) error {
	says := func(text string) bool { return strings.Contains(strings.ToLower(startError), text) }
	switch {
	case says("chdir"):
		return fault.New(guest.CannotExecute, "the folder %q cannot be entered in the workspace", command.Dir).
			Next("Check that it exists, and that the user may read it.")
	case says("executable file") && says("not found"), says("no such file or directory"):
		return fault.New(guest.NoSuchProgram, "there is no program %q in the workspace", command.Argv[0]).
			Next("Install it or give its path. Shell text, and what only a login shell has on PATH, goes after `sh -lc`.")
	}
	return fault.New(guest.CannotExecute, "%q could not be started in the workspace: %s", command.Argv[0], strings.TrimSuffix(startError, ": unknown")).
		Next("Check that the user exists and may execute it.")
}
