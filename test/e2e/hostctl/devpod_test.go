package hostctl

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func standIn(t *testing.T) string { return rig.Program(t, "test/e2e/hostctl/standin") }

// withDevPod gives a machine a DevPod of its own, which sends nothing anywhere.
func withDevPod(t *testing.T, path string) *machine {
	t.Helper()
	m := newMachine(t, rig.Offline)
	m = m.with("HOSTCTL_DEVPOD="+path, "DEVPOD_HOME="+t.TempDir(), "DEVPOD_DOCKER_HOST="+m.variable("DOCKER_HOST"))
	rig.Output(t, m.program(path, "context", "set-options", "--option=TELEMETRY=false", "--option=SSH_ADD_PRIVATE_KEYS=false",
		"--option=SSH_AGENT_FORWARDING=false", "--option=GIT_SSH_SIGNATURE_FORWARDING=false", "--option=SSH_INJECT_GIT_CREDENTIALS=false",
		"--option=SSH_INJECT_DOCKER_CREDENTIALS=false", "--option=AGENT_URL=http://"+rig.FreeAddress(t)))
	return m
}

// onEachDevPod runs a test on the stand-in, and on the real DevPod if PATH has one.
func onEachDevPod(t *testing.T, test func(t *testing.T, m *machine, isReal bool)) {
	t.Parallel()
	t.Run("stand-in", func(t *testing.T) {
		t.Parallel()
		test(t, withDevPod(t, standIn(t)), false)
	})
	t.Run("real", func(t *testing.T) {
		path, err := exec.LookPath("devpod")
		if err != nil {
			t.Skip("there is no devpod on PATH (install it from https://devpod.sh)")
		}
		t.Parallel()
		test(t, withDevPod(t, path), true)
	})
}

func TestADevPodWorkspaceLivesItsWholeLifeOnOneBridge(t *testing.T) {
	onEachDevPod(t, func(t *testing.T, m *machine, _ bool) {
		name := unique("pod")
		folder := m.project(name, m.config(`"remoteUser": "dev"`))
		made := m.up("create", folder, "--backend=devpod", "--memory=300m")
		if made.Backend != "devpod" || made.Container == "" || made.Agent.User != "dev" || made.MemoryLimitBytes != 300<<20 {
			t.Errorf("made %+v %+v", made, made.Agent)
		}
		rig.Contains(t, m.ok("list"), name, "devpod/docker")
		rig.Contains(t, m.ok("provider", "list"), "DevPod on Docker")

		// DevPod itself would hand back the first for the second.
		twin := m.up("create", m.project(name, m.config()), "--provider=docker")
		if twin.Name == name || twin.Container == made.Container {
			t.Errorf("two folders share %+v", twin)
		}
		m.ok("delete", twin.Name)
		m.outlivesRestart(name, folder)
	})
}

func TestTheAgentIsInstalledAndReachedWithNothingButDevPodSSH(t *testing.T) {
	onEachDevPod(t, func(t *testing.T, m *machine, isReal bool) {
		m, name := m.withoutEngine(), unique("remote")
		if isReal {
			// DevPod becomes the remote user with su, which needs a shadow entry.
			m.extendImage("RUN pwconv")
		}
		folder := m.project(name, m.config(`"remoteUser": "dev"`))
		made := m.up("create", folder, "--backend=devpod", "--shell")
		if made.Container != "" || made.Agent.User != "dev" || !made.Agent.Shell {
			t.Errorf("made %+v %+v", made, made.Agent)
		}
		equal(t, "who and where", m.sh(name, `echo "$(whoami) $PWD $(git config user.name)"`), "dev /workspaces/"+name+" Test User")
		m.runsCommandsFaithfully(name)
		loud := m.run("exec", name, "--", "sh", "-c", "seq 5000 >&2; exit 9")
		equal(t, "the exit code after much output", loud.Code, 9)
		equal(t, "lines of standard error", strings.Count(loud.Stderr, "\n"), 5000)
		if isReal {
			m.givesATerminal(name)
		}
		m.forwardsTheAgent(name)
		m.outlivesRestart(name, folder)
	})
}

func TestDevPodNeverDropsAClonesWork(t *testing.T) {
	onEachDevPod(t, func(t *testing.T, m *machine, _ bool) {
		made := m.up("create", m.repository(unique("pod"), m.config()), "--branch=work", "--backend=devpod")
		m.sh(made.Name, "echo new >draft.txt && chmod -R a+rwX .") // DevPod has given the clone to root.
		m.fails(refused, "draft.txt", "delete", made.Name)

		// Every `devpod up` would run this on the host.
		write(t, made.Folder, m.config(`"initializeCommand": "touch on-host"`))
		m.ok("stop", made.Name)
		m.fails(refused, "initializeCommand", "start", made.Name)
		equal(t, "it ran", exists(filepath.Join(made.Folder, "on-host")), false)

		rig.Contains(t, m.ok("delete", made.Name, "--force"), "draft.txt")
		m.leftNothing(made.Source)
	})
}

func TestStatusAsksARemoteWorkspaceForItsBranch(t *testing.T) {
	t.Parallel()
	m := withDevPod(t, standIn(t)).withoutEngine()
	name := m.up("create", m.repository(unique("far"), m.config()), "--branch=first", "--backend=devpod").Name
	// The clone is root's now, and with no engine only its mode lets another user delete it.
	m.sh(name, "git switch --quiet --create second && chmod -R a+rwX .")
	equal(t, "the branch", m.status(name).Branch, "second")
}

func TestDevPodsFailuresAreNamedAndLeaveNothing(t *testing.T) {
	onEachDevPod(t, func(t *testing.T, m *machine, _ bool) {
		m = m.with("STANDIN_FORK=1")
		name := unique("failing")
		m.fails(notFound, name, "start", name)
		m.fails(notFound, name, "up", name)

		folder := m.project(name, m.config(`"postCreateCommand": "exit 3"`))
		m.fails(failed, "exit status 3", "create", folder, "--backend=devpod")
		m.fails(failed, "absent", "create", folder, "--provider=absent")
		m.fails(usage, "--network", "create", folder, "--backend=devpod", "--network=none")
		m.fails(refused, "an allowlist cannot be enforced", "create", folder, "--backend=devpod", "--allow=example.com")
		m.leftNothing(folder)
		m.interruptsCreation("--backend=devpod")
		equal(t, "DevPod's records", rig.Output(t, m.program(m.variable("HOSTCTL_DEVPOD"), "list", "--output=json")), "[]")
	})
}

func TestADevPodThatStallsIsGivenUpOn(t *testing.T) {
	t.Parallel()
	m := withDevPod(t, standIn(t)).withoutEngine()
	m.with("STANDIN_STALL=list").fails(unavailable, "did not finish within 300ms", "list", "--timeout=300ms")

	m.ok("provider", "add", "docker")
	folder := m.project(unique("stalled"), m.config())
	m.with("STANDIN_STALL=up").fails(unavailable, "did not finish within 300ms", "create", folder, "--backend=devpod", "--build-timeout=300ms")
}

// withRecord gives the stand-in a workspace that DevPod made from a URL, with the result of its last `up`.
func (m *machine) withRecord(name, result string) {
	dir := filepath.Join(m.variable("DEVPOD_HOME"), "contexts/default/workspaces", name)
	must(m.t, os.MkdirAll(dir, 0o700))
	write(m.t, dir, map[string]string{
		"workspace.json":        `{"id": "` + name + `", "context": "default", "devContainerPath": "dev.json", "source": {"gitRepository": "https://git.example.test/app", "gitSubDir": "web"}}`,
		"workspace_result.json": result,
	})
}

func TestAWorkspaceWhoseMachineIsDownCanBeStoppedAndGivenUp(t *testing.T) {
	t.Parallel()
	m := withDevPod(t, standIn(t)).withoutEngine()
	m.withRecord("far", "{}")
	m.with("STANDIN_MACHINE=Stopped").ok("stop", "far")

	m = m.with("STANDIN_MACHINE=unreachable")
	rig.Contains(t, m.ok("status", "far"), "unknown", "cannot be reached")
	rig.Stdio(t, m.command("serve")).Refused(t, "devpod_status", rig.Args{"name": "far"}, "cannot be reached")
	m.fails(failed, "cannot be reached", "stop", "far")
	m.fails(notRun, "cannot be reached", "exec", "far", "--", "true")
	m.fails(refused, "could not be checked", "delete", "far")
	rig.Contains(t, m.ok("delete", "far", "--force"), "Deleted far")
}

func TestTheFileInDevPodsOwnCloneIsCheckedBeforeAStart(t *testing.T) {
	t.Parallel()
	m := withDevPod(t, standIn(t)).withoutEngine().with("STANDIN_MACHINE=Stopped")
	content := m.project("content", map[string]string{"web/dev.json": `{"initializeCommand": "true"}`})
	m.withRecord("own", `{"SubstitutionContext": {"LocalWorkspaceFolder": "`+content+`"}}`)
	m.fails(refused, "initializeCommand", "start", "own")

	// A clone on the provider's machine cannot be read, and runs nothing here.
	m.withRecord("far", `{"SubstitutionContext": {"LocalWorkspaceFolder": "/elsewhere/content"}}`)
	m.with("STANDIN_STALL=up").fails(unavailable, "did not finish within", "start", "far", "--build-timeout=100ms")
}
