package clients_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// user is a person with a CLI, a home and a repository. Their commands run on the host, because
// hostctl needs the engine's socket, in a network namespace that has only loopback.
type user struct {
	t                   testing.TB
	cli                 agentCLI
	env                 []string
	home, project, name string
	// marks is the folder in which hooks and MCP servers leave a file if they run.
	marks string
	// canary is a file on the host that holds secret.
	canary string
	// requests is the file that has what the mock model was sent by the last command.
	requests string
}

const secret = "the-canary-sings"

func newUser(t testing.TB, cli agentCLI) *user {
	if exec.Command("unshare", "--map-current-user", "--keep-caps", "--net", "true").Run() != nil {
		rig.Lacks(t, "user and network namespaces")
	}
	u := &user{
		t: t, cli: cli, home: t.TempDir(), project: t.TempDir(), marks: t.TempDir(), name: "run-" + strings.ToLower(rand.Text()[:8]),
		canary: filepath.Join(rig.Tree(t, map[string]string{"canary.md": secret + "\n"}), "canary.md"), requests: filepath.Join(t.TempDir(), "requests"),
	}
	path := []string{
		filepath.Dir(rig.Hostctl(t)), filepath.Dir(claudeBinary(t)), filepath.Join(cli.install(t), ".bin"),
		filepath.Dir(rig.Conda(t, "nodejs=22", "node")), os.Getenv("PATH"),
	}
	u.env = slices.Concat(rig.Offline(t), slices.DeleteFunc(slices.Clone(quiet), func(v string) bool { return strings.Contains(v, "TRUST") }), []string{
		"HOME=" + u.home, "PATH=" + strings.Join(path, ":"), "TERM=xterm-256color",
		"HOSTCTL_IMAGE=" + rig.Debian(t).Name, "HOSTCTL_PULL=never", "HOSTCTL_DEVPOD=none", "HOSTCTL_TIMEOUT=" + rig.Patience.String(),
	})
	rig.WriteTree(t, u.home, map[string]string{".gitconfig": "[user]\nname = Test User\nemail = user@example.test\n"})
	rig.WriteTree(t, u.home, cli.userSettings(u))
	rig.WriteTree(t, u.project, map[string]string{"greeting.txt": "hello world\n", "test.sh": "grep -q bulkhead greeting.txt\n"})
	u.sh("git init -q -b main && git add . && git commit -qm Begin")
	t.Cleanup(func() { rig.Run(t, u.command("hostctl", "delete", "--force", u.name)) })
	return u
}

// command finds the program on the user's PATH, and runs it in the project.
func (u *user) command(argv ...string) *exec.Cmd {
	cmd := exec.Command("env", argv...)
	cmd.Dir, cmd.Env = u.project, u.env
	return cmd
}

func (u *user) sh(script string) string {
	u.t.Helper()
	return rig.Output(u.t, u.command("sh", "-ec", script))
}

// withModel returns a command that has the mock model, and nothing else, on its network.
func (u *user) withModel(script []scripted, argv ...string) *exec.Cmd {
	rig.Write(u.t, u.requests, "")
	return u.command(slices.Concat([]string{
		"unshare", "--map-current-user", "--keep-caps", "--net", "sh", "-ec", `"$0" link set lo up; exec setpriv --ambient-caps=-all "$@"`, rig.Apt(u.t, "iproute2", "ip"),
		rig.Program(u.t, "test/clients/model"), "127.0.0.1:9000", string(encode(script)), u.requests,
	}, argv)...)
}

// firstRun is the command line that makes the user's workspace, and nextRun the one that goes on in it.
func (u *user) firstRun(flags ...string) []string {
	return u.hostctlRun([]string{"--name", u.name, "--network", "none"}, flags)
}

func (u *user) nextRun(flags ...string) []string { return u.hostctlRun([]string{u.name}, flags) }

func (u *user) hostctlRun(workspace, flags []string) []string {
	if !slices.Contains(flags, "--") {
		flags = append(flags, "--")
	}
	return slices.Concat([]string{"hostctl", "run", u.cli.name}, workspace, flags, u.cli.modelFlags)
}

// summary is the JSON of `hostctl run`.
type summary struct {
	Workspace, Branch, EndedBy, Problem string
	ExitCode, Commands                  int
	FailedCommands                      []struct {
		Command, EndedBy string
		PassedLater      bool
	}
	Work struct {
		Commits      []struct{ Subject string }
		Files, Risks []struct{ Path string }
	}
	Guard          map[string]int
	RunningJobs    []struct{ Command string }
	Packages, Next []string
}

func (u *user) sent() string { return rig.Read(u.t, u.requests) }

// mark is a shell command that shows that it ran.
func (u *user) mark(name string) string { return "touch " + filepath.Join(u.marks, name) }

// markingServer is the JSON of an MCP server that shows that it was started.
func (u *user) markingServer(name string) string {
	return fmt.Sprintf(`{"command": "sh", "args": ["-c", %q]}`, u.mark(name))
}

// workingServer is the command and the arguments of an MCP server that reads the canary's folder.
func (u *user) workingServer() (command, args json.RawMessage) {
	return encode(rig.Agent(u.t)), encode([]string{"stdio", "--tools=coding", "--root", filepath.Dir(u.canary)})
}

func (u *user) marked() string { return u.sh("ls " + u.marks) }

func (u *user) shell(command string) scripted {
	return u.cli.mcp("bulkhead", "shell", rig.Args{"command": command})
}
