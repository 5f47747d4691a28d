// Package memory_test shows the memory guard at work in real containers, and on
// a cgroup v2 kernel under QEMU. It asserts outcomes; test/bench has the times.
package memory_test

import (
	"os/exec"
	"strings"
	"testing"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

const mib = 1 << 20

// result is the result of shell_exec.
type result struct {
	Stdout, Stderr, EndedBy, Advice, JobID string
	ExitCode, PeakMemoryBytes, PausedMs    int64
}

// limits is the part of inspect_resource_limits that the tests read.
type limits struct {
	Status string
	Alert  struct{ Code, Message string }
	Memory struct {
		Limit      string `json:"cgroup_limit"`
		LimitBytes int64  `json:"cgroup_limit_bytes"`
		UsageBytes int64  `json:"cgroup_usage_bytes"`
		Available  int64  `json:"effective_available_bytes"`
		Shared     int64  `json:"shared_bytes"`
		Version    int    `json:"cgroup_version"`
		Kills      *int   `json:"oom_kills"`
		Stalls     *struct {
			Some float64 `json:"some_percent"`
		} `json:"pressure_stalls"`
	}
	CPU struct {
		Percent float64
		Quota   float64 `json:"quota_cpus"`
	}
	Pids    struct{ Current, Limit int }
	Largest []struct{ Name string } `json:"largest_processes"`
}

// agent is a session with an agent whose shell is on.
type agent struct{ *rig.Session }

// start gives a 512 MiB container and an agent in it.
func start(t *testing.T, flags ...string) (*rig.Container, agent) {
	t.Helper()
	c := loads.Container(t, rig.Debian(t), "512m", nil, flags...)
	return c, connect(t, c)
}

func connect(t *testing.T, c *rig.Container, flags ...string) agent {
	t.Helper()
	return agent{c.Stdio(t, append(flags, "--shell")...)}
}

func (a agent) run(t *testing.T, command string) result {
	t.Helper()
	return a.exec(t, rig.Args{"command": command})
}

func (a agent) exec(t *testing.T, args rig.Args) result {
	t.Helper()
	if args["timeout"] == nil {
		args["timeout"] = rig.Patience.Milliseconds()
	}
	return rig.JSON[result](t, a.OK(t, "shell_exec", args).Text)
}

func (a agent) inspect(t *testing.T) limits {
	t.Helper()
	return rig.JSON[limits](t, a.OK(t, "inspect_resource_limits", nil).Text)
}

// mustFinish runs a command that must succeed, in which workers print "done".
func (a agent) mustFinish(t *testing.T, command string, workers int) result {
	t.Helper()
	r := a.run(t, command)
	if r.ExitCode != 0 || r.EndedBy != "exit" || strings.Count(r.Stdout, "done") != workers {
		t.Fatalf("want %d workers done, got %+v", workers, r)
	}
	return r
}

// mustBeStopped runs a command that the guard must end, and explain with each of wants.
func (a agent) mustBeStopped(t *testing.T, command string, wants ...string) result {
	t.Helper()
	r := a.run(t, command)
	if r.EndedBy != "memory_guard" {
		t.Fatalf("the guard did not end it: %+v", r)
	}
	rig.Contains(t, r.Advice, wants...)
	return r
}

// kernelKills reads the kernel's count of OOM kills, without asking the agent.
func kernelKills(t *testing.T, c *rig.Container) string {
	t.Helper()
	return c.Sh(t, loads.KernelKills)
}

func checkNoKernelKills(t *testing.T, c *rig.Container) {
	t.Helper()
	if n := kernelKills(t, c); n != "0" {
		t.Errorf("the kernel killed %s processes", n)
	}
}

// startBystander starts a process that the guard knows nothing of, like an editor's
// server, and checks at the end of the test that it and all else was spared.
func startBystander(t *testing.T, c *rig.Container, size string) {
	t.Helper()
	pid := c.Sh(t, "load -mib "+size+" -hold 1h -ready /tmp/ready >/dev/null 2>&1 & echo $!")
	loads.AwaitReady(t, c)
	t.Cleanup(func() {
		if state := c.Sh(t, "ps -o state= -p "+pid+" || true"); state != "S" {
			t.Errorf("the bystander's state is %q", state)
		}
		checkNoKernelKills(t, c)
	})
}

// countStopped counts the container's stopped processes.
func countStopped(t *testing.T, c *rig.Container) int {
	t.Helper()
	return strings.Count(c.Sh(t, "ps -e -o state="), "T")
}

func bash(c *rig.Container, script string) *exec.Cmd { return c.Command("bash", "-c", script) }
