package shell

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/internal/fault"
)

var (
	//go:embed bash.sh
	bashPrelude string
	//go:embed posix.sh
	posixPrelude string
)

// maxDumps is how much of what a shell wrote to its state file is read.
const maxDumps = 8 * maxState

// stateFile is a file in memory that one command's shell has as descriptor 3. It
// starts with the script that restores the session, and the shell appends its
// state from before and after the command.
type stateFile struct {
	*os.File
	scriptSize int64
	before     baseline
}

// baseline is the state of a shell just before it runs its command. Shells that
// start alike have the same one, so only the first of them has to write it.
type baseline struct {
	// inputs is a hash of all that the shell starts from.
	inputs [sha256.Size]byte
	state  *state // nil if it is not known yet
}

// newStateFile prepares a command of the session, which will start with env.
func (s *session) newStateFile(c jobs.Command, env []string, bash bool) (*stateFile, error) {
	script := posixPrelude + s.state.restoreScript()
	if bash {
		// A function may use extended patterns. Aliases are turned on last, since
		// those in a function were expanded when it was first defined.
		script = bashPrelude + "shopt -s extglob\n" + s.state.restoreScript() + "builtin shopt -u extglob\nbuiltin shopt -s expand_aliases\n"
	}
	before := baseline{inputs: sha256.Sum256(fmt.Appendf(nil, "%d\x00%s\x00%s\x00%s", c.Streams, c.Dir, script, strings.Join(env, "\x00")))}
	if before.inputs == s.baseline.inputs {
		before = s.baseline
	}
	script += "__bulkhead_command=" + quote(c.Script) + "\n"

	fd, err := unix.MemfdCreate("shell-state", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, cannotPassState(err)
	}
	file := &stateFile{os.NewFile(uintptr(fd), "shell-state"), int64(len(script)), before}
	if _, err := file.WriteString(script); err != nil {
		_ = file.Close()
		return nil, cannotPassState(err)
	}
	return file, nil
}

func cannotPassState(err error) error {
	return fault.New(jobs.StartFailed, "the session's state could not be passed to a shell: %w", err).
		Next("The container may be at a limit. End a job with %s and try again.", jobs.StopJob)
}

// wrapper returns the shell's whole command line. It forks nothing, and is one
// line so that the line numbers in the command's errors are right.
func (f *stateFile) wrapper() string {
	dump := `command eval "$__bulkhead_dump"; `
	if f.before.state != nil {
		dump = ""
	}
	return `. /proc/self/fd/3; ` + dump +
		`command eval "$__bulkhead_command"; { command eval "$__bulkhead_finish"; set +x; } 2>&-; command exit "$__bulkhead_status"`
}

// applyTo makes the command's changes to a session, if the shell has
// written them. It returns what was too large to keep.
func (f *stateFile) applyTo(s *session) (dropped []string) {
	info, err := f.Stat()
	if err != nil || info.Size() < f.scriptSize {
		return nil
	}
	size := info.Size() - f.scriptSize
	if size > maxDumps {
		return []string{"anything that this command set"}
	}
	dumps := make([]byte, size)
	n, _ := f.ReadAt(dumps, f.scriptSize) // A short read gives an incomplete dump.
	rest := string(dumps[:n])
	if f.before.state == nil {
		f.before.state, rest = parseDump(rest)
	}
	after, _ := parseDump(rest)
	if after == nil {
		return nil
	}
	// The baseline holds on to the text of the dumps.
	if size <= maxState {
		s.baseline = f.before
	}
	return s.state.apply(f.before.state, after)
}
