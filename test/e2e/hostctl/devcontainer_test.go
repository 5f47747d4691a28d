package hostctl

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// removeImages removes the images that the reference CLI builds for a folder of this name.
func removeImages(t *testing.T, name string) {
	t.Cleanup(func() {
		for image := range strings.FieldsSeq(rig.Docker(t, "images", "--format={{.Repository}}", "vsc-"+name+"*")) {
			rig.Docker(t, "rmi", "--no-prune", image)
		}
	})
}

func TestADevContainerLivesItsWholeLifeOnOneBridge(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment).with("WHO=dev"), unique("dev")
	removeImages(t, name)
	files := m.config(`"remoteUser": "${localEnv:WHO}"`, `"workspaceFolder": "/code"`, `"remoteEnv": {"PATH": "${containerEnv:PATH}:${containerWorkspaceFolder}/bin"}`,
		`"workspaceMount": "source=${localWorkspaceFolder},target=/code,type=bind"`, `"postStartCommand": "echo started >>/tmp/starts"`)
	folder := m.project(name, files)

	made := m.up("create", folder, "--memory=400m", "--network=none", "--ide=vscode", "--trust", "--shell")
	if made.Agent.User != "dev" || made.Dir != "/code" || made.MemoryLimitBytes != 400<<20 {
		t.Errorf("made %+v %+v", made, made.Agent)
	}
	rig.Contains(t, made.Editor, "code --folder-uri vscode-remote://dev-container+")
	rig.Contains(t, m.sh(name, `echo "$(whoami) $PWD $PATH"`), "dev /code /", ":/code/bin")
	rig.Contains(t, m.bridge(name).OK(t, "shell_exec", rig.Args{"command": "echo $PATH", "timeout": 60_000}).Text, ":/code/bin")
	equal(t, "the label that VS Code looks for", rig.Docker(t, "inspect", `--format={{index .Config.Labels "devcontainer.config_file"}}`, made.Container),
		filepath.Join(folder, configPath))
	equal(t, "the project's file", read(t, folder, configPath), files[configPath])
	m.fails(refused, "--branch", "create", folder, "--name", unique("second"))
	m.fails(refused, "not made with --config", "up", folder, "--config=.devcontainer/other/devcontainer.json")
	m.ok("up", folder, "--config=./"+configPath)

	m.ok("stop", name)
	m.ok("start", name)
	equal(t, "postStartCommand", m.sh(name, "cat /tmp/starts"), "started\nstarted")
	m.outlivesRestart(name, folder)
}

func TestWorkIsDoneInTheWorkspaceFolderAndFetchedFromTheRepositoryAroundIt(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("nested")
	files := m.config(`"workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}/web"`)
	files["web/index.html"] = ""
	origin := m.repository(name, files)
	made := m.up("create", origin, "--branch=work", "--name", name)

	equal(t, "where a later command runs", m.sh(name, "git commit --quiet --allow-empty -m Work && pwd"), "/workspaces/"+name+"/web")
	// Whoever runs the test, the clone is then not the remote user's, and its owner can delete it.
	m.sh(name, fmt.Sprintf("chown -R %d ..", cmp.Or(os.Geteuid(), 1000)))
	// The check and the fetch must not depend on a setting that an older hostctl did not make.
	m.sh(name, "git config --global --unset-all safe.directory")
	m.fails(refused, "Work", "delete", name)
	rig.Output(t, m.in(origin).program("sh", "-c", made.Fetch))
	m.ok("delete", name)
}

func TestAClientsWorkspaceHoldsOnlyItsFolderAndRunsItsHookThere(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("part")
	config := m.config(`"postStartCommand": "pwd >>/tmp/starts"`)[configPath]
	folder := filepath.Join(m.repository("whole", map[string]string{name + "/" + configPath: config}), name)
	m.forget(name)
	rig.Stdio(t, m.command("serve", "--allow-source", folder)).OK(t, "devpod_createWorkspace", rig.Args{"name": name, "source": folder})

	m.ok("stop", name)
	m.ok("start", name)
	equal(t, "the mounts, and where the hook ran", m.sh(name, "ls /workspaces; cat /tmp/starts"), name+strings.Repeat("\n/workspaces/"+name, 2))
}

func TestABridgeAndTheSettingsFollowAContainerThatSomeoneElseRebuilds(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("rebuilt")
	folder := m.project(name, m.config())
	m.forget(name)
	session := m.bridge(m.up("create", folder, "--name", unique("named"), "--", "--read-only").Name)
	readsNote(t, session)

	// The new container has neither hostctl's labels nor the agent.
	rig.Output(t, rig.Devcontainer(t, "up", "--workspace-folder", folder, "--remove-existing-container", "--buildkit=never"))
	rig.Contains(t, m.ok("list"), name)
	readsNote(t, session)
	session.Refused(t, "set_mode", rig.Args{"mode": "mcpAct"}, "read-only")
	m.ok("delete", name)
	m.leftNothing(folder)
}

func TestInitKeepsAFileAsItWasSavedAndTheResultComesUp(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("init")
	removeImages(t, name)
	before := "\uFEFF// The team's container.\r\n{\r\n\t\"image\": \"" + m.image + "\", // Keep in step with CI.\r\n" +
		"\t\"runArgs\": [\r\n\t\t\"--network=none\", /* offline */\r\n\t],\r\n}"
	after := "\uFEFF// The team's container.\r\n{\r\n\t\"image\": \"" + m.image + "\", // Keep in step with CI.\r\n" +
		"\t\"runArgs\": [\r\n\t\t\"--network=none\", /* offline */\r\n\t\t\"--memory=512m\",\r\n\t],\r\n" +
		"\t\"features\": { \"./bulkhead\": { \"strict\": true } },\r\n\t\"forwardPorts\": [3001],\r\n}"
	folder := m.project(name, map[string]string{configPath: before})

	m.in(folder).ok("init", "--memory=512m")
	equal(t, "the file", read(t, folder, configPath), after)
	m.commitAll(folder)
	rig.Contains(t, m.ok("init", folder), "already has all it needs")
	equal(t, "changes by a second run", m.git(folder, "status", "--porcelain"), "")
	equal(t, "binaries under git", m.git(folder, "ls-files", ".devcontainer/bulkhead/bin"), "")

	// A clone lacks the ignored binaries, and must come up all the same.
	unlock := rig.Lock(t, "devcontainer")
	result := m.run("up", folder, "--branch=work", "--name", name, "--shell", "--json")
	unlock()
	m.forget(name)
	if result.Code != 0 {
		t.Fatal(result)
	}
	made := rig.JSON[report](t, result.Stdout)
	if !made.Agent.Shell || made.MemoryLimitBytes != 512<<20 {
		t.Errorf("made %+v %+v", made, made.Agent)
	}
	readsNote(t, m.bridge(name))

	// The feature starts the agent with no help from hostctl, and keeps --shell.
	rig.Docker(t, "restart", made.Container)
	rig.Until(t, "the feature to start the agent", func() bool { return m.status(name).Agent.Running })
	equal(t, "the shell after a restart", m.status(name).Agent.Shell, true)

	volume := rig.Docker(t, "inspect", "--format={{range .Mounts}}{{.Name}}{{end}}", made.Container)
	rig.Contains(t, volume, "bulkhead-")
	m.ok("delete", name)
	equal(t, "the state volume "+volume, rig.Docker(t, "volume", "ls", "--quiet", "--filter=name="+volume), "")
}

func TestSettingsThatReachTheHostNeedTrustUntilTheyChange(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("trust")
	files := m.config(`"initializeCommand": "sh prepare.sh"`, `"postStartCommand": "true"`)
	files["prepare.sh"] = "echo ran >>on-host"
	folder := m.project(name, files)
	m.forget(name)

	m.fails(refused, "initializeCommand", "up", folder)
	screen, code := m.onTerminal("n\n", "up", folder)
	rig.Contains(t, screen, "sh prepare.sh", "[y/N]")
	equal(t, "exit code after a no", code, refused)
	equal(t, "ran before it was trusted", exists(filepath.Join(folder, "on-host")), false)

	if screen, code := m.onTerminal("y\n", "up", folder); code != 0 {
		t.Fatalf("exit %d after a yes:\n%s", code, screen)
	}
	m.ok("stop", name)
	m.ok("start", name)

	// The agent can write to the script, and the next start would run it on the host.
	m.sh(name, "echo 'touch changed' >prepare.sh")
	m.ok("stop", name)
	m.fails(refused, "prepare.sh", "start", name)
	equal(t, "the changed script ran", exists(filepath.Join(folder, "changed")), false)
	m.ok("start", name, "--trust")
	equal(t, "the trusted script ran", exists(filepath.Join(folder, "changed")), true)
}

func TestWhatAnImageBringsNeedsTrustToo(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("labelled")
	m = m.with("TAKEN=made-up secret", "UNNAMED=the same by chance")
	m.extendImage(`LABEL devcontainer.metadata='[{"capAdd":["SYS_PTRACE","${localEnv:TAKEN}"],"remoteEnv":{"A":"${localEnv:TAKEN}","B":"the same by chance"}}]'`)
	folder := m.project(name, m.config())
	m.forget(name)
	result := m.run("create", folder)
	rig.Contains(t, result.Stderr, "SYS_PTRACE", "${localEnv:TAKEN}")
	if result.Code != refused || strings.Contains(result.Stderr, "UNNAMED") || strings.Contains(result.Stderr, "made-up") {
		t.Errorf("create gave %s", result)
	}
}

// withCompose returns a machine that has Compose, and the command that runs it.
func (m *machine) withCompose() (*machine, []string) {
	if m.program("docker", "compose", "version").Run() == nil {
		return m, []string{"docker", "compose"}
	}
	compose := rig.Conda(m.t, "docker-compose=2.32.4", "docker-compose")
	return m.with("PATH=" + filepath.Dir(compose) + ":" + m.variable("PATH")), []string{compose}
}

func TestAComposeProjectStopsStartsAndGoesAsAWhole(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("compose")
	m, compose := m.withCompose()
	service := "    image: " + m.image + "\n    pull_policy: never\n    init: true\n    command: sleep 600\n    volumes: ['..:/src']\n"
	folder := m.project(name, map[string]string{
		configPath: `{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/src"}`,
		// The database can start only after the service whose network it shares.
		".devcontainer/compose.yaml": "services:\n  app:\n    network_mode: none\n" + service + "  db:\n    network_mode: service:app\n" + service,
	})
	running := func() int {
		return strings.Count(rig.Docker(t, append([]string{"inspect", "--format={{.State.Running}}"}, containersOf(t, folder)...)...), "true")
	}

	m.fails(refused, "dockerComposeFile", "create", folder)
	made := m.up("create", folder, "--trust", "--memory=300m", "--name", unique("stack"))
	equal(t, "the limit", made.MemoryLimitBytes, 300<<20)
	// What `compose run` left goes with the project, and is never run again.
	rig.Output(t, m.in(filepath.Join(folder, ".devcontainer")).program(compose[0],
		append(compose[1:], "--project-name=bulkhead-"+made.Name, "run", "--detach", "--no-deps", "app")...))
	equal(t, "running beside a one-off", running(), 3)
	m.ok("stop", made.Name)
	equal(t, "running after stop", running(), 0)
	m.ok("start", made.Name)
	equal(t, "running after start", running(), 2)
	readsNote(t, m.bridge(made.Name))
	m.ok("delete", made.Name)
	m.leftNothing(folder)
}

// interruptsCreation presses Ctrl-C while a clone's hook is running.
func (m *machine) interruptsCreation(args ...string) {
	t, name := m.t, unique("interrupted")
	t.Helper()
	folder := m.repository(name, m.config(`"postCreateCommand": "touch begun; sleep 600"`))
	m.forget(name)
	create := m.command(append([]string{"create", folder, "--branch=work", "--name", name}, args...)...)
	must(t, create.Start())
	rig.Until(t, "the hook to begin", func() bool { return exists(filepath.Join(m.data, "clones", name, "begun")) })
	must(t, create.Process.Signal(os.Interrupt))
	_ = create.Wait()
	equal(t, "exit code", create.ProcessState.ExitCode(), interrupted)
	m.leftNothing(folder)
	m.fails(notFound, name, "status", name)
}

func TestCtrlCDuringABuildLeavesNothing(t *testing.T) {
	t.Parallel()
	newMachine(t, rig.DevcontainerEnvironment).interruptsCreation()
}

func TestAFailingHookIsNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.DevcontainerEnvironment)
	folder := m.project(unique("hook"), m.config(`"postCreateCommand": "exit 3"`))
	m.fails(failed, "postCreateCommand", "create", folder)
	m.leftNothing(folder)
	m.with("PATH="+t.TempDir()).fails(unavailable, "npm install -g @devcontainers/cli", "create", folder)
}

func TestAContainerThatVSCodeMadeForAWSLFolderIsThatFoldersWorkspace(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment).with("WSL_DISTRO_NAME=Ubuntu"), unique("wsl")
	folder := m.project(name, m.config(`"postStartCommand": "echo started >>/tmp/starts"`))
	label := `\\wsl.localhost\Ubuntu` + strings.ReplaceAll(folder, "/", `\`)
	m.forget(name)
	rig.Output(t, rig.Devcontainer(t, "up", "--workspace-folder", folder, "--buildkit=never",
		"--id-label=devcontainer.local_folder="+label, "--id-label=devcontainer.config_file="+filepath.Join(folder, configPath)))

	m.in(folder).ok("stop")
	made := m.up("up", folder, "--ide=vscode")
	equal(t, "name and folder", made.Name+" "+made.Dir, name+" /workspaces/"+name)
	rig.Contains(t, made.Editor, fmt.Sprintf("dev-container+%x/", label))
	equal(t, "postStartCommand", m.sh(name, "cat /tmp/starts"), "started\nstarted")
	equal(t, "containers", len(containersOf(t, folder)), 1)
}
