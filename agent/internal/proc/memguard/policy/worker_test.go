package policy

import (
	"testing"

	"bulkhead/agent/internal/proc/procfs"
)

func TestWorkersUnderTimeoutArePausedOnlyWhileTheShellWaitsForThem(t *testing.T) {
	process := func(pid, parent, group int, name string, stdin uint64) Process {
		return Process{Process: procfs.Process{ID: procfs.ID{PID: pid}, Parent: parent, Group: group, Session: 1, Name: name}, Stdin: stdin}
	}
	for line, c := range map[string]struct {
		beside   []Process
		pausable bool
	}{
		"timeout 600 cc":           {nil, true},
		"timeout 600 cc | tee log": {[]Process{process(4, 1, 1, "tee", 77)}, true},
		"timeout 600 cc & sleep 5": {[]Process{process(4, 1, 1, "sleep", 0)}, false},
	} {
		tree := append([]Process{process(3, 2, 2, "cc", 0), process(2, 1, 2, "timeout", 0), process(1, 0, 1, "bash", 0)}, c.beside...)
		if cc := workersOf(&Command{Pace: true, Processes: tree})[0]; cc.pausable != c.pausable {
			t.Errorf("%s: pausable = %t", line, cc.pausable)
		}
	}
}
