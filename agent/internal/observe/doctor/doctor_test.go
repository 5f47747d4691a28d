package doctor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/agent/internal/proc/sandbox"
)

// newAgent returns an agent whose state directory is a temporary one, which the sandbox cannot hide.
func newAgent(t *testing.T, mode sandbox.Mode, writable ...string) Agent {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SHELL", "/bin/sh")
	workspace, state := rootstest.New(t, roots.Policy{}, nil), t.TempDir()
	meter, err := resources.Open(resources.SystemRoot)
	rootstest.Must(t, err)
	t.Cleanup(meter.Close)
	memoryGuard := memguard.New(memguard.Options{Meter: meter})
	t.Cleanup(memoryGuard.Close)
	box := sandbox.New(sandbox.Policy{Mode: mode, Roots: workspace.Set.Dirs(), Writable: writable, State: state})
	runner, err := jobs.New(jobs.Options{Sandbox: box, Dir: state, Subreaper: true, Login: true})
	rootstest.Must(t, err)
	t.Cleanup(runner.Close)
	if status := box.Status(); mode != sandbox.Off && !status.Enforced && os.Getenv("CI") == "" {
		t.Skip(status.Reason)
	}
	return Agent{Roots: workspace.Set, Sandbox: box, Runner: runner, Guard: memoryGuard, State: state, Shell: true}
}

func expect(t *testing.T, report Report, name string, holds bool, detail string) {
	t.Helper()
	if !slices.ContainsFunc(report.Checks, func(c Check) bool { return c.Name == name && c.Holds == holds && strings.Contains(c.Detail, detail) }) {
		t.Errorf("want %q with holds=%v and %q in %+v", name, holds, detail, report.Checks)
	}
}

func TestProtectionsThatWorkAreReportedAndNothingIsLeftBehind(t *testing.T) {
	agent := newAgent(t, sandbox.Auto)
	report := Run(t.Context(), agent)
	for _, name := range []string{"file tools", "sandbox", "writable roots", "no strays", "kill order", "login environment"} {
		expect(t, report, name, true, "")
	}
	expect(t, report, "private state", false, "which commands may write")
	root := agent.Roots.Dirs()[0]
	if !report.CommandsRun || !slices.Contains(report.Writable, root) {
		t.Errorf("the report is %+v", report)
	}
	inState, _ := filepath.Glob(agent.State + "/doctor*")
	if inRoot := rootstest.Read(t, root); len(inRoot)+len(inState)+len(agent.Runner.Running()) > 0 {
		t.Errorf("it left %v, %v and %d jobs", inRoot, inState, len(agent.Runner.Running()))
	}
}

func TestWithoutTheSandboxNothingThatNeedsItHolds(t *testing.T) {
	report := Run(t.Context(), newAgent(t, sandbox.Off))
	expect(t, report, "sandbox", false, "unconfined")
	for _, name := range []string{"truncation", "private state", "private memory"} {
		expect(t, report, name, false, needsSandbox)
	}
	if len(report.Writable) > 0 {
		t.Errorf("it says that writes are confined to %q", report.Writable)
	}
}

func TestASandboxThatGrantsEverythingDoesNotHold(t *testing.T) {
	report := Run(t.Context(), newAgent(t, sandbox.Auto, "/"))
	expect(t, report, "sandbox", false, "wrote outside the roots")
	expect(t, report, "truncation", false, "")
}

func TestAProfileThatExitsIsReported(t *testing.T) {
	agent := newAgent(t, sandbox.Off)
	rootstest.Tree{".profile": "exit"}.Write(t, os.Getenv("HOME"))
	expect(t, Run(t.Context(), agent), "login environment", false, "exits before it runs a command")
}

func TestAnAgentThatCannotRunCommandsSaysSo(t *testing.T) {
	agent := newAgent(t, sandbox.Off)
	agent.Runner.SetEnv([]string{"PATH=" + t.TempDir()})
	report := Run(t.Context(), agent)
	expect(t, report, "sandbox", false, "No command can run")
	if report.CommandsRun {
		t.Error("it says that commands run")
	}
}

func TestAContainerEngineWithinReachIsReported(t *testing.T) {
	agent := newAgent(t, sandbox.Off)
	socket := filepath.Join(agent.State, "engine.sock")
	rootstest.Must(t, os.WriteFile(socket, nil, 0o600))
	for host, want := range map[string]string{"unix://" + socket: socket, "tcp://127.0.0.1:1": "DOCKER_HOST"} {
		agent.Runner.SetEnv([]string{"DOCKER_HOST=" + host})
		if check := NoDockerSocket(t.Context(), agent.Runner, agent.Sandbox); check.Holds || !strings.Contains(check.Detail, want) {
			t.Errorf("%s: %+v", host, check)
		}
	}
}
