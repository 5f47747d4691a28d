// Package hostctl drives the installed hostctl against a real Docker engine,
// the reference devcontainer CLI, and DevPod or a stand-in for it.
package hostctl

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// hostctl's exit codes.
const (
	failed      = 1
	usage       = 2
	notFound    = 3
	refused     = 4
	unavailable = 5
	notRun      = 125
	cannotRun   = 126
	noProgram   = 127
	interrupted = 130
)

// machine is one user's machine: a home of its own, on the shared engine.
type machine struct {
	t     *testing.T
	env   []string
	dir   string // The working directory.
	data  string
	image string
	// prefix comes before hostctl on its command line.
	prefix []string
}

func newMachine(t *testing.T, environment func(testing.TB) []string) *machine {
	t.Helper()
	m := &machine{t: t, env: environment(t), dir: t.TempDir(), data: t.TempDir(), image: rig.Debian(t).Name}
	identity := filepath.Join(rig.Tree(t, map[string]string{"config": "[user]\nname = Test User\nemail = user@example.test\n"}), "config")
	return m.with("HOSTCTL_DATA_DIR="+m.data, "HOSTCTL_IMAGE="+m.image, "HOSTCTL_PULL=never", "HOSTCTL_DEVPOD=none",
		"HOSTCTL_TIMEOUT="+rig.Patience.String(), "GIT_CONFIG_GLOBAL="+identity)
}

// with returns the machine with further variables.
func (m *machine) with(variables ...string) *machine {
	other := *m
	other.env = slices.Concat(m.env, variables)
	return &other
}

// in returns the machine with another working directory.
func (m *machine) in(dir string) *machine {
	other := *m
	other.dir = dir
	return &other
}

// withoutEngine points hostctl at a socket on which nothing listens.
func (m *machine) withoutEngine() *machine {
	return m.with("DOCKER_HOST=unix://" + filepath.Join(shortDir(m.t), "none.sock"))
}

// shortDir is a temporary folder whose path fits in a socket's address.
func shortDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "hostctl") //nolint:usetesting // t.TempDir holds the test's whole name.
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func (m *machine) program(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Dir = m.env, m.dir
	return cmd
}

func (m *machine) command(args ...string) *exec.Cmd {
	argv := slices.Concat(m.prefix, []string{rig.Hostctl(m.t)}, args)
	return m.program(argv[0], argv[1:]...)
}

func (m *machine) run(args ...string) rig.Result {
	m.t.Helper()
	return rig.Run(m.t, m.command(args...))
}

func (m *machine) ok(args ...string) string {
	m.t.Helper()
	return rig.Output(m.t, m.command(args...))
}

// fails runs hostctl, which must exit with code and end with one line that holds want.
func (m *machine) fails(code int, want string, args ...string) {
	m.t.Helper()
	result := m.run(args...)
	last := result.Stderr[strings.LastIndex(strings.TrimSpace(result.Stderr), "\n")+1:]
	if result.Code != code || !strings.HasPrefix(last, "hostctl: ") || !strings.Contains(last, want) {
		m.t.Fatalf("hostctl %q: want exit %d and %q, got %s", args, code, want, result)
	}
}

func (m *machine) sh(name, script string) string {
	m.t.Helper()
	return m.ok("exec", name, "--", "sh", "-c", script)
}

func (m *machine) git(dir string, args ...string) string {
	m.t.Helper()
	return rig.Output(m.t, m.in(dir).program("git", args...))
}

func (m *machine) bridge(name string) *rig.Session { return rig.Stdio(m.t, m.command("mcp", name)) }

// report is the JSON of create, up, start and status, and an entry of list.
type report struct {
	Name, State, Backend, Source, Branch, Folder, Dir, User, Container, Fetch, Editor string
	Command                                                                           []string
	Agent                                                                             *contract.Status
	MemoryUsedBytes, MemoryLimitBytes                                                 int64
}

// up runs a command that makes a workspace, which is deleted when the test ends.
func (m *machine) up(command string, args ...string) report {
	m.t.Helper()
	made := rig.JSON[report](m.t, m.ok(append([]string{command, "--json"}, args...)...))
	m.forget(made.Name)
	return made
}

func (m *machine) forget(name string) {
	m.t.Cleanup(func() {
		if result := m.run("delete", name, "--force"); result.Code != 0 && !strings.Contains(result.Stderr, "no workspace named") {
			m.t.Errorf("deleting %s: %s", name, result)
		}
	})
}

func (m *machine) status(name string) report {
	m.t.Helper()
	return rig.JSON[report](m.t, m.ok("status", name, "--json"))
}

// unique makes a name that nothing else on the engine has.
func unique(name string) string { return name + "-" + strings.ToLower(rand.Text()[:8]) }

// project makes a folder of this name that holds files, and a note.txt.
func (m *machine) project(name string, files map[string]string) string {
	m.t.Helper()
	tree := map[string]string{name + "/note.txt": "written on the host\n"}
	for path, content := range files {
		tree[name+"/"+path] = content
	}
	folder := filepath.Join(rig.Tree(m.t, tree), name)
	m.t.Cleanup(func() {
		if os.Geteuid() != 0 {
			rig.Chown(m.t, rig.Debian(m.t), folder, fmt.Sprint(os.Geteuid()))
		}
	})
	return folder
}

// repository is a project with one commit, on main.
func (m *machine) repository(name string, files map[string]string) string {
	m.t.Helper()
	folder := m.project(name, files)
	m.commitAll(folder)
	return folder
}

func (m *machine) commitAll(folder string) {
	m.t.Helper()
	m.git(folder, "init", "--initial-branch=main")
	m.git(folder, "add", ".")
	m.git(folder, "commit", "--message=Begin")
}

// extendImage adds a Dockerfile's instruction to the machine's image.
func (m *machine) extendImage(instruction string) {
	image := unique("bulkhead-test-extended")
	rig.Build(m.t, "--no-cache", "--tag", image, rig.Tree(m.t, map[string]string{"Dockerfile": "FROM " + m.image + "\n" + instruction}))
	m.t.Cleanup(func() { rig.Docker(m.t, "rmi", image) })
	m.image = image
}

const configPath = ".devcontainer/devcontainer.json"

// config is a devcontainer.json for the test image, with further members.
func (m *machine) config(members ...string) map[string]string {
	members = append([]string{`"image": "` + m.image + `"`, `"runArgs": ["--network=none"]`}, members...)
	return map[string]string{configPath: "{" + strings.Join(members, ",\n") + "}\n"}
}

func readsNote(t *testing.T, session *rig.Session) {
	t.Helper()
	rig.Contains(t, session.OK(t, "read_multiple_files", rig.Args{"paths": []string{"note.txt"}}).Text, "written on the host")
}

// containersOf returns the ids of the containers that mount a folder or one under it.
func containersOf(t *testing.T, folder string) []string {
	t.Helper()
	var ids []string
	for line := range strings.Lines(rig.Docker(t, "ps", "--all", "--no-trunc", "--format={{.ID}} {{.Mounts}}")) {
		if id, mounts, _ := strings.Cut(line, " "); strings.Contains(mounts, folder) {
			ids = append(ids, id)
		}
	}
	return ids
}

// leftNothing checks that no container or clone is left of a failed creation.
func (m *machine) leftNothing(folder string) {
	m.t.Helper()
	clones, _ := filepath.Glob(filepath.Join(m.data, "clones", "*"))
	if left := slices.Concat(containersOf(m.t, folder), containersOf(m.t, m.data), clones); len(left) > 0 {
		m.t.Errorf("left behind: %q", left)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func write(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

// variable returns the value that the machine's programs see.
func (m *machine) variable(name string) (value string) {
	for _, entry := range m.env {
		if found, ok := strings.CutPrefix(entry, name+"="); ok {
			value = found
		}
	}
	return value
}

// shell runs a script on the host, in the machine's working directory.
func (m *machine) shell(script string) string {
	m.t.Helper()
	return rig.Output(m.t, m.program("sh", "-ec", script))
}
