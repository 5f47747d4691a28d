package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/hostctl/internal/workspace/workspacetest"
	"bulkhead/internal/fault"
)

// machine runs command lines against a fake backend.
type machine struct {
	t *testing.T
	*workspacetest.Backend
	host *workspace.Host
}

func newMachine(t *testing.T) machine {
	t.Setenv("HOSTCTL_DATA_DIR", t.TempDir())
	t.Setenv("DOCKER_HOST", "unix:///engine.sock")
	backend := workspacetest.New("fake")
	return machine{t, backend, workspacetest.Host(t, backend)}
}

// run checks the exit code, and returns what was printed on both streams.
func (m machine) run(wantCode int, args ...string) (stdout, stderr string) {
	m.t.Helper()
	var out, log strings.Builder
	a := newApp(&out, &log)
	a.withBackends = func(workspace.Shared) (*workspace.Host, error) { return m.host, nil }
	a.backendFlags = map[string][]string{"fake": {"--fake=path"}}
	if code := a.run(m.t.Context(), args); code != wantCode {
		m.t.Fatalf("hostctl %q: got exit %d, want %d\n%s%s", args, code, wantCode, &out, &log)
	}
	return out.String(), log.String()
}

// prints checks that a command succeeds, and that its standard output holds each of wants.
func (m machine) prints(commandLine []string, wants ...string) {
	m.t.Helper()
	stdout, _ := m.run(0, commandLine...)
	for _, want := range wants {
		if !strings.Contains(stdout, want) {
			m.t.Errorf("hostctl %q: want %q in\n%s", commandLine, want, stdout)
		}
	}
}

func TestEachStepOfAWorkspacesLifeSaysWhatToDoNext(t *testing.T) {
	m, folder := newMachine(t), workspacetest.Folder(t, "app")
	m.prints([]string{"up", folder, "--memory=300m", "--ide=vscode"}, "app is ready at /work, with 300MiB of memory",
		"`hostctl up app --shell` turns it on", "claude mcp add bulkhead-app -- ", "Open it:\n  vscode app")
	m.prints([]string{"config", "cursor", "app"}, `"--docker-host=unix:///engine.sock"`, `"--fake=path"`, `"mcp"`)
	m.prints([]string{"__complete", "stop", ""}, "app\n")
	t.Chdir(folder)
	m.prints([]string{"stop"}, "Stopped app.")
	m.prints([]string{"start", "--json"}, `"state": "running"`)
	m.prints([]string{"delete"}, "The folder "+folder+" was not touched.")
	if stdout, stderr := m.run(0, "list"); stdout != "" || !strings.Contains(stderr, "`hostctl up` makes one") {
		t.Errorf("an empty list gave %q and %q", stdout, stderr)
	}
}

func TestAListHasOneLineForEachWorkspaceWhateverItHolds(t *testing.T) {
	m := newMachine(t)
	m.Add(workspace.Workspace{Name: "web", Container: "c", Folder: "/code/two\nlines"})
	m.Add(workspace.Workspace{Name: "api", State: workspace.Stopped, Provider: "far", Source: "https://git.example.test/api", Branch: "main"})
	const want = `NAME  STATE    AGENT    MEMORY          BACKEND   SOURCE                               COMMITS  FILES  ACTIVE
api   stopped  -        -               fake/far  https://git.example.test/api (main)  -        -      -
web   running  running  1MiB/unlimited  fake      "/code/two\nlines"                   -        -      -
`
	if got, _ := m.run(0, "list"); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestOnlyAWorkspaceWithItsOwnFilesHasAFetchLine(t *testing.T) {
	m := newMachine(t)
	m.Add(workspace.Workspace{Name: "near"})
	m.Add(workspace.Workspace{Name: "far", Details: workspace.Details{Remote: true}})
	m.prints([]string{"status", "far"}, "git fetch", "exec far -- git", "refs/remotes/far/*")
	if stdout, _ := m.run(0, "status", "near"); strings.Contains(stdout, "fetch") {
		t.Errorf("got:\n%s", stdout)
	}
}

func TestEachKindOfFailureHasItsExitCode(t *testing.T) {
	m := newMachine(t)
	m.Add(workspace.Workspace{Name: "stopped", State: workspace.Stopped})
	m.Add(workspace.Workspace{Name: "dirty", Details: workspace.Details{OwnsFiles: true}}).OnRun = workspacetest.Prints("?? draft\n", 0)
	m.Add(workspace.Workspace{Name: "failing"}).OnRun = func(context.Context, guest.Command) (int, error) { return 42, nil }
	m.run(exitUsage, "list", "--no-such-flag")
	m.run(exitUsage, "create", "--memory=512")
	m.run(exitUsage, "delete", "")
	m.run(exitNotFound, "status", "absent")
	m.run(exitNotFound, "diff", "stopped")
	m.run(exitRefused, "delete", "dirty")
	m.run(exitNotRun, "exec", "stopped", "--", "true")
	m.run(42, "exec", "failing", "--", "false")

	m.ListErr = fault.New(program.Unavailable, "it is down").Next("Start it.")
	stdout, stderr := m.run(exitUnavailable, "list", "--json")
	if !strings.Contains(stdout, `"code": "UNAVAILABLE"`) || stderr != "hostctl: it is down. Start it.\n" {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}

func TestAWorkspacesLogsLoseTheirControlCodes(t *testing.T) {
	const coloured = "\x1b[31mred\x1b[0m\r\n"
	m := newMachine(t)
	instance := m.Add(workspace.Workspace{Name: "app"})
	instance.Log, instance.OnRun = coloured, workspacetest.Prints(coloured, 0)
	for _, args := range [][]string{{"logs", "app"}, {"logs", "app", "--container"}, {"doctor", "app"}} {
		if stdout, _ := m.run(0, args...); stdout != "red\n" {
			t.Errorf("hostctl %q printed %q", args, stdout)
		}
	}
}

func TestTheDevPodServersCommandLineBecomesServe(t *testing.T) {
	for given, want := range map[string]string{
		"-transport=sse -addr 8080": "serve --transport=sse --addr 8080",
		"--addr=8080":               "serve --addr=8080",
		"exec -- tool -addr=1":      "exec -- tool -addr=1",
	} {
		if got := strings.Join(legacyArgs(strings.Fields(given)), " "); got != want {
			t.Errorf("%s: got %q", given, got)
		}
	}
}

func TestPortsAreReadAsLocalAndRemote(t *testing.T) {
	for text, want := range map[string][2]int{"80": {80, 80}, "8080:3000": {8080, 3000}, "0": {}, "70000:1": {}, "1:2:3": {}, "": {}} {
		if local, remote, err := parsePorts(text); [2]int{local, remote} != want || (err != nil) != (want == [2]int{}) {
			t.Errorf("%q: got %d, %d, %v", text, local, remote, err)
		}
	}
}

func TestStopAndDeleteGoOnPastANameThatFails(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{"a", "b", "c"} {
		m.Add(workspace.Workspace{Name: name})
	}
	if stdout, _ := m.run(0, "stop", "a", "b", "a"); strings.Count(stdout, "Stopped") != 2 {
		t.Errorf("stopping two gave %q", stdout)
	}
	m.prints([]string{"status", "b"}, "stopped")
	m.prints([]string{"__complete", "delete", "a", ""}, "b\nc\n:")

	stdout, stderr := m.run(exitNotFound, "delete", "a", "typo", "b", "--json")
	var outcomes []outcome[workspace.Deletion]
	if err := json.Unmarshal([]byte(stdout), &outcomes); err != nil || len(outcomes) != 3 ||
		outcomes[1].Error.Code != fault.NotFound || outcomes[2].Result.Name != "b" || !strings.HasPrefix(stderr, "hostctl: typo: ") {
		t.Errorf("got %v, %s%s", err, stdout, stderr)
	}
	if left := m.host.Names(t.Context()); !slices.Equal(left, []string{"c"}) {
		t.Errorf("%q are left", left)
	}
}
