// Package commands_test drives shell, shell_exec, the job tools and doctor on the real
// binary, mostly in containers as uid 1000 with no capabilities.
package commands_test

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// patient is a timeout that only a failing test spends.
const patient = 240_000

// result has the fields of shell_exec's and the job tools' replies.
type result struct {
	Stdout, Stderr, Output  string
	ExitCode                *int
	EndedBy, Signal, Advice string
	PeakMemoryBytes         int64
	OmittedBytes            int64
	JobID, State, Command   string
	Ports                   []int
	Cursor, SkippedBytes    int64
	RemainingBytes          int64

	reply rig.Reply
}

func (r result) String() string { return r.reply.String() }

func (r result) exited(code int) bool {
	return r.EndedBy == "exit" && r.ExitCode != nil && *r.ExitCode == code
}

func call(t *testing.T, s *rig.Session, tool string, args rig.Args) result {
	t.Helper()
	reply := s.OK(t, tool, args)
	r := rig.JSON[result](t, reply.Text)
	r.reply = reply
	return r
}

func try(t *testing.T, s *rig.Session, command string) result {
	t.Helper()
	return call(t, s, "shell_exec", rig.Args{"command": command, "timeout": patient})
}

func run(t *testing.T, s *rig.Session, command string) result {
	t.Helper()
	r := try(t, s, command)
	if !r.exited(0) {
		t.Fatalf("%s: %s", command, r)
	}
	return r
}

func start(t *testing.T, s *rig.Session, command string) (jobID string) {
	t.Helper()
	return call(t, s, "shell_exec", rig.Args{"command": command, "background": true}).JobID
}

func listJobs(t *testing.T, s *rig.Session) []result {
	t.Helper()
	return rig.JSON[struct{ Jobs []result }](t, s.OK(t, "job_output", nil).Text).Jobs
}

// unprivileged starts a container as a dev container's user has it, less every capability.
func unprivileged(t *testing.T, spec rig.Spec) *rig.Container {
	t.Helper()
	spec.User = "1000:1000"
	spec.Flags = append(spec.Flags, "--cap-drop=ALL")
	if spec.Memory == "" {
		spec.Memory = "1g"
	}
	return rig.Start(t, spec)
}

// strays lists the container's processes, zombies included, but for its first
// one, the agent's own and the listing itself.
func strays(t *testing.T, c *rig.Container) string {
	t.Helper()
	var found []string
	for line := range strings.Lines(rig.Output(t, c.Command("ps", "-eo", "pid=,stat=,args="))) {
		if field := strings.Fields(line); field[0] != "1" && field[2] != "ps" && !strings.Contains(field[2], "bulkhead") {
			found = append(found, line)
		}
	}
	return strings.Join(found, "")
}

func noStrays(t *testing.T, c *rig.Container) {
	t.Helper()
	if left := strays(t, c); left != "" {
		t.Errorf("left in the container:\n%s", left)
	}
}
