package repository_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/manual"
	"bulkhead/test/rig"
)

// newcomer is someone at a terminal, with a fresh clone and a project in ~/src/app.
type newcomer struct {
	clone, home, dir string
	env              []string
}

func newNewcomer(t *testing.T) *newcomer {
	t.Helper()
	n := &newcomer{clone: clone(t), home: rig.Tree(t, map[string]string{"src/app/note": "from the host"})}
	n.dir = n.clone
	n.env = append(building(t), "HOME="+n.home, "PATH="+filepath.Join(n.home, ".local/bin")+":"+os.Getenv("PATH"),
		"BULKHEAD_STATE_DIR="+t.TempDir(), "BULKHEAD_LISTEN="+rig.FreeAddress(t))
	return n
}

// types uses sh, which like zsh leaves more to make than bash does.
func (n *newcomer) types(line string, env ...string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir, cmd.Env = n.dir, slices.Concat(env, n.env)
	return cmd
}

func TestTheManualsSetUpCommandsDoWhatItSays(t *testing.T) {
	t.Parallel()
	n := newNewcomer(t)
	inClone := *n // This one stays in the clone, and has installed nothing.
	inClone.env = append(slices.Clone(n.env), "PATH="+os.Getenv("PATH"))
	steps := map[string]func(t *testing.T, line string){
		"make run": inClone.runs, "make test": inClone.tests, "make install": n.installs,
		"hostctl doctor": n.checks, "cd ~/src/app": n.moves, "hostctl up": n.bringsUp, "hostctl init": n.initialises,
	}
	for _, page := range []string{"README.md", "docs/reference/clients.md", "docs/guides/dev-container.md"} {
		for line := range strings.Lines(manual.Code(rig.Read(t, n.clone, page), manual.Host)) {
			line, _, _ = strings.Cut(line, " #")
			words := strings.Fields(line)
			name := strings.Join(words[:min(2, len(words))], " ")
			if slices.Contains([]string{"hostctl run", "hostctl diff", "hostctl take"}, name) {
				continue // These need an agent's CLI, so test/clients types them.
			}
			step, known := steps[name]
			if !known {
				t.Fatalf("this test has no step for %q in %s", line, page)
			}
			delete(steps, name)
			t.Run(name, func(t *testing.T) { step(t, strings.TrimSpace(line)) })
		}
	}
	for name := range steps {
		t.Errorf("the manual no longer has %q", name)
	}
}

func (n *newcomer) runs(t *testing.T, line string) {
	t.Run("as it is", func(t *testing.T) {
		session := n.serves(t, line)
		rig.Contains(t, session.OK(t, "read_multiple_files", rig.Args{"paths": []string{"go.mod"}}).Text, "module bulkhead")
		session.Refused(t, "shell_exec", rig.Args{"command": "true"}, "--shell")
	})
	t.Run("with DIR and FLAGS", func(t *testing.T) {
		dir := filepath.Join(n.home, `user's "own" files`)
		rig.Must(t, os.Mkdir(dir, 0o755))
		n.serves(t, line+` DIR="~/user's \"own\" files" FLAGS=--shell`).OK(t, "shell_exec", rig.Args{"command": "echo hello >note"})
		rig.Contains(t, rig.Read(t, dir, "note"), "hello")
	})
}

// serves leaves a command running, and connects as the line that it prints says.
func (n *newcomer) serves(t *testing.T, line string) *rig.Session {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	rig.Must(t, err)
	defer log.Close()
	run := n.types("exec " + line)
	run.Stdout = log
	rig.Background(t, run)

	var url []string
	claude := regexp.MustCompile(`claude mcp add .*--transport http .*?(http://[\w.:/-]+/mcp)`)
	rig.Until(t, "the line that connects Claude", func() bool {
		url = claude.FindStringSubmatch(rig.Read(t, log.Name()))
		return url != nil
	})
	// The agent is not on PATH yet, and the line for other clients has to work all the same.
	other := regexp.MustCompile(`For other clients: (.*?)\|`).FindStringSubmatch
	rig.Until(t, "the line for other clients", func() bool { return other(rig.Read(t, log.Name())) != nil })
	rig.Contains(t, rig.Output(t, n.types(other(rig.Read(t, log.Name()))[1])), url[1])
	return rig.HTTP(t, url[1])
}

// tests cannot run the suite that it is part of. It checks that the command
// would lint, and would run every package that has a test.
func (n *newcomer) tests(t *testing.T, line string) {
	// With this variable set, with-engine.sh starts no engine.
	plan := rig.Output(t, n.types(line+" --dry-run", "BULKHEAD_TEST_RUN=dry"))
	rig.Contains(t, plan, "golangci-lint", "shellcheck", "actionlint", "-race")

	var patterns []string
	for recipe := range strings.Lines(plan) {
		if strings.Contains(recipe, "gotestsum") {
			patterns = append(patterns, regexp.MustCompile(`\./[\w/]+(\.\.\.)?`).FindAllString(recipe, -1)...)
		}
	}
	const list = "go list -find -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' "
	run := strings.Fields(rig.Output(t, n.types(list+strings.Join(patterns, " "))))
	for pkg := range strings.FieldsSeq(rig.Output(t, n.types(list+"./..."))) {
		if !slices.Contains(run, pkg) {
			t.Errorf("the tests of %s would not run", pkg)
		}
	}
}

func (n *newcomer) installs(t *testing.T, line string) {
	rig.Output(t, n.types(line))
	if found := rig.Output(t, n.types("command -v hostctl")); found != filepath.Join(n.home, ".local/bin/hostctl") {
		t.Errorf("hostctl is %s", found)
	}
}

func (n *newcomer) checks(t *testing.T, line string) {
	rig.Contains(t, rig.Output(t, n.types(line, rig.Offline(t)...)), "Docker")
}

func (n *newcomer) moves(t *testing.T, line string) {
	n.dir = rig.Output(t, n.types(line+" && pwd"))
}

func (n *newcomer) bringsUp(t *testing.T, line string) {
	env := append(rig.Offline(t), "HOSTCTL_IMAGE="+rig.BusyBox(t).Name, "HOSTCTL_PULL=never", "HOSTCTL_DEVPOD=none")
	printed := rig.Output(t, n.types(line, env...))
	t.Cleanup(func() { rig.Output(t, n.types("hostctl delete --force", env...)) })

	server := regexp.MustCompile(`claude mcp add .*? -- (.*)`).FindStringSubmatch(printed)
	if server == nil {
		t.Fatalf("no line connects Claude in:\n%s", printed)
	}
	reply := rig.Stdio(t, n.types("exec "+server[1], env...)).OK(t, "shell_exec", rig.Args{"command": "cat note"})
	rig.Contains(t, reply.Text, "from the host")
}

func (n *newcomer) initialises(t *testing.T, line string) {
	env := append(rig.Offline(t), "HOSTCTL_IMAGE="+rig.BusyBox(t).Name)
	rig.Output(t, n.types(line, env...))
	// The editor would also forward the port.
	rig.Contains(t, rig.Read(t, n.dir, ".devcontainer/devcontainer.json"), `"forwardPorts": [3001]`, "--memory=")

	dev := rig.Up(t, n.dir)

	shown := regexp.MustCompile(`claude mcp add .*http://127\.0\.0\.1:3001(/\S+/mcp)`).FindStringSubmatch(dev.Log)
	if shown == nil {
		t.Fatalf("the terminal shows no URL:\n%s", dev.Log)
	}
	reply := rig.HTTP(t, dev.Forward(t, 3001)+shown[1]).OK(t, "read_multiple_files", rig.Args{"paths": []string{"note"}})
	rig.Contains(t, reply.Text, "from the host")
}
