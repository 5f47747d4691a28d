package shell

import (
	_ "embed"
	"os"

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

// wrapper is the shell's whole command line. It forks nothing, and is one line
// so that the line numbers in the command's errors are right.
const wrapper = `. /proc/self/fd/3 2>/dev/null; __bulkhead_dump; eval "$__bulkhead_command"; { __bulkhead_finish; } 2>/dev/null`

// maxDumps is how much of what a shell wrote to its state file is read.
const maxDumps = 8 * maxState

// stateFile is a file in memory that one command's shell has as descriptor 3. It
// starts with the script that restores the session, and the shell appends its
// state from before and after the command.
type stateFile struct {
	*os.File
	scriptSize int64
}

func newStateFile(s *state, command string, bash bool) (stateFile, error) {
	script := posixPrelude + s.restoreScript()
	if bash {
		// A function may use extended patterns. Aliases are turned on last, since
		// those in a function were expanded when it was first defined.
		script = bashPrelude + "shopt -s extglob\n" + s.restoreScript() + "builtin shopt -u extglob\nbuiltin shopt -s expand_aliases\n"
	}
	script += "__bulkhead_command=" + quote(command) + "\n"

	fd, err := unix.MemfdCreate("shell-state", unix.MFD_CLOEXEC)
	if err != nil {
		return stateFile{}, cannotPassState(err)
	}
	file := stateFile{os.NewFile(uintptr(fd), "shell-state"), int64(len(script))}
	if _, err := file.WriteString(script); err != nil {
		_ = file.Close()
		return stateFile{}, cannotPassState(err)
	}
	return file, nil
}

func cannotPassState(err error) error {
	return fault.New(jobs.StartFailed, "the session's state could not be passed to a shell: %w", err).
		Next("The container may be at a limit. End a job with %s and try again.", jobs.StopJob)
}

// applyTo makes the command's changes to a session's state, if the shell has
// written them. It returns what was too large to keep.
func (f stateFile) applyTo(s *state) (dropped []string) {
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
	if before, after, complete := parseDumps(string(dumps[:n])); complete {
		return s.apply(before, after)
	}
	return nil
}
