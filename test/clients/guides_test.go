package clients_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"bulkhead/test/manual"
	"bulkhead/test/rig"
)

func page(t *testing.T, name string) string {
	t.Helper()
	return rig.Read(t, rig.Repository(t), name)
}

// follow types commands in a new project, where the model makes the same shell calls in every
// conversation. Each command must succeed. It returns the user, and all that was printed.
func follow(t *testing.T, commands string, work ...string) (*user, string) {
	t.Helper()
	u := newUser(t, claudeCLI)
	// A workspace is named after its folder, and other tests share the engine.
	u.sh("git clone -q . ~/" + u.name)
	u.project = filepath.Join(u.home, u.name)
	t.Cleanup(func() {
		for _, name := range regexp.MustCompile(u.name+`[\w-]*`).FindAllString(u.sh("hostctl list"), -1) {
			rig.Run(t, u.command("hostctl", "delete", "--force", name))
		}
	})
	var script []scripted
	for _, command := range work {
		call := u.shell(command)
		call.Prompt = ""
		script = append(script, call)
	}
	result := rig.Run(t, u.withModel(script, "sh", "-ec", "exec 2>&1\n"+commands))
	if result.Code != 0 {
		t.Fatal(result)
	}
	t.Log(result.Stdout)
	return u, result.Stdout
}

func guide(t *testing.T, name string) string {
	return manual.Code(page(t, "docs/guides/"+name+".md"), manual.Host)
}

const fixGreeting = "echo 'hello bulkhead' >greeting.txt && git commit -qam 'Fix the greeting'"

func TestTheReadmesRunPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	readme := page(t, "README.md")
	commands := regexp.MustCompile(`(?m)^hostctl (run|diff|take)\b.*`).FindAllString(manual.Code(readme, manual.Host), -1)
	u, printed := follow(t, strings.Join(commands, "\n"), "sh test.sh", fixGreeting, "sh test.sh")

	// Names, hashes and times differ from run to run.
	varying := regexp.MustCompile(`\bapp\b|` + u.name + `|run[-/]\w+|\b[0-9a-f]{7,}\b|\d+s\b`)
	printed = varying.ReplaceAllString(printed, "")
	shown := manual.Code(readme, "text")
	if shown == "" {
		t.Error("the README shows no output")
	}
	for line := range strings.Lines(shown) {
		if line != "...\n" {
			rig.Contains(t, printed, varying.ReplaceAllString(line, ""))
		}
	}
	rig.Contains(t, u.sh("git log --branches -p"), "+hello bulkhead")
}

func TestGuideToTheFirstRun(t *testing.T) {
	t.Parallel()
	u, printed := follow(t, guide(t, "first-run"), fixGreeting)
	rig.Contains(t, printed, "+hello bulkhead", "Fix the greeting", "nothing to commit")
	rig.Contains(t, u.sh("cat greeting.txt; git log --branches -p"), "hello world\n", "+hello bulkhead")
}

func TestGuideToSeveralAgents(t *testing.T) {
	t.Parallel()
	u, printed := follow(t, guide(t, "several-agents"), fixGreeting)
	rig.Contains(t, printed, u.name+"-fix-signup", u.name+"-faster-search")
	rig.Contains(t, u.sh("cat greeting.txt ../search.log"), "hello bulkhead\n", "Claude Code exited with 0")
}

func TestGuideToReviewAndUndo(t *testing.T) {
	t.Parallel()
	u, printed := follow(t, guide(t, "review-and-undo"), "rm test.sh", fixGreeting)
	rig.Contains(t, printed, "Dashboard", "-grep -q bulkhead", "Undid")
	// The guide takes the first step back, and then returns to its mark.
	if files := u.sh("git ls-tree --name-only $(git branch --list 'run/*')"); files != "greeting.txt" {
		t.Errorf("the work that was taken has %q", files)
	}
}

func TestGuideToNetworkAndSecrets(t *testing.T) {
	t.Parallel()
	u, printed := follow(t, guide(t, "network-and-secrets"), "env | grep API_TOKEN; curl -s http://denied.test")
	rig.Contains(t, printed, "denied.test:80", "docs.example.com", "*.cdn.example.com", "holds")
	if rig.Contains(t, u.sent(), "API_TOKEN_URL=http://127.0.0.1"); strings.Contains(u.sent(), "your-token") {
		t.Error("the model saw the token")
	}
}

func TestGuideToMovingFromTheOlderServers(t *testing.T) {
	t.Parallel()
	u, printed := follow(t, guide(t, "migration"))
	type server struct {
		Command string
		Args    []string
	}
	configured := rig.JSON[struct{ MCPServers map[string]server }](t, regexp.MustCompile(`(?ms)^\{.*^\}`).FindString(printed)).MCPServers["bulkhead-"+u.name]
	servers := []server{configured}
	for _, row := range regexp.MustCompile("(?m)^\\| After \\| `(\\w+)` \\| `(.*)`").FindAllStringSubmatch(page(t, "docs/guides/migration.md"), -1) {
		args := strings.NewReplacer("/work", u.project, "/repos", u.project).Replace(row[2])
		servers = append(servers, server{strings.Replace(row[1], "bulkhead", rig.Agent(t), 1), rig.JSON[[]string](t, args)})
	}
	for i, tool := range []string{"new-dir", "directory_tree", "new-dir", "inspect_resource_limits", "devpod_status"} {
		listed, err := rig.Stdio(t, u.command(append([]string{servers[i].Command}, servers[i].Args...)...)).ListTools(t.Context(), nil)
		rig.Must(t, err)
		rig.Contains(t, string(encode(listed)), `"name":"`+tool+`"`)
	}
}

// test/e2e/repository types this guide's command for the host.
func TestGuideToYourOwnDevContainer(t *testing.T) {
	text := page(t, "docs/guides/dev-container.md")
	c := withFeature(t, regexp.MustCompile(`\{[^{}]*\}`).FindString(manual.Code(text, "jsonc")))
	write := calling("Write", rig.Args{"file_path": c.dir + "/CHANGELOG.md", "content": "new\n"})
	write.Prompt = ""
	result := c.run("model", "127.0.0.1:9000", string(encode([]scripted{write})), "/home/dev/requests", "sh", "-ec", manual.Code(text, manual.Container))
	if result.Code != 0 {
		t.Fatal(result)
	}
	rig.Contains(t, result.Stdout, "cover of claude", "CHANGELOG.md", "Undid")
	c.sh("test ! -e CHANGELOG.md")
}
