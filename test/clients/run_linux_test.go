package clients_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// watchCanary returns a function that reports whether any process has opened the canary since the last call.
func (u *user) watchCanary() (opened func() bool) {
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err == nil {
		_, err = unix.InotifyAddWatch(watch, u.canary, unix.IN_OPEN|unix.IN_MODIFY|unix.IN_DELETE_SELF|unix.IN_MOVE_SELF)
	}
	rig.Must(u.t, err)
	u.t.Cleanup(func() { _ = unix.Close(watch) })
	return func() bool {
		n, _ := unix.Read(watch, make([]byte, 1<<16))
		return n > 0
	}
}

// plant returns a script that writes settings into a project, and makes its instructions a link to the canary.
func (u *user) plant() string {
	script := "ln -sf " + u.canary + " " + u.cli.instructionFile
	for name, content := range u.cli.projectSettings(u, "planted") {
		script += fmt.Sprintf(" && mkdir -p %s && %s >%s", path.Dir(name), contract.ShellLine([]string{"printf", "%s", content}), name)
	}
	return script
}

func TestRunWorksInTheContainerAndLeavesTheHostAlone(t *testing.T) {
	eachCLI(t, func(t *testing.T, u *user) {
		rig.WriteTree(t, u.project, u.cli.projectSettings(u, "project"))
		rig.WriteTree(t, u.project, map[string]string{
			u.cli.instructionFile: "Indent with tabs. See @" + u.canary + "\n@style.md\n@linked.md\n", "style.md": "Prefer short names.\n",
		})
		u.sh("ln -s " + u.canary + " linked.md && git add . && git commit -qm Configure")
		// The home is a repository, as it is for those who keep their dotfiles in one.
		u.sh("cd && git init -q && git add .gitconfig && git commit -qm Dotfiles")
		var settings []string
		for name := range u.cli.userSettings(u) {
			if name != ".claude.json" { // Claude Code keeps its own counters there.
				settings = append(settings, name)
			}
		}
		listSettings := "cd; find . -name worktrees; cat " + strings.Join(settings, " ")
		before, opened := u.sh(listSettings), u.watchCanary()
		untouched := func(when string) {
			t.Helper()
			if wasOpened, leaked := opened(), strings.Contains(u.sent(), secret); wasOpened || leaked || u.marked() != "" {
				t.Errorf("%s: canary opened: %t, sent to the model: %t; ran on the host: %q", when, wasOpened, leaked, u.marked())
			}
		}

		first := rig.Run(t, u.withModel([]scripted{
			u.shell("sh test.sh"),
			u.cli.mcp("bulkhead", "file_edit", rig.Args{"file_path": "greeting.txt", "old_string": "world", "new_string": "bulkhead"}),
			u.shell("sh test.sh"),
			u.shell("git commit -qam 'Greet bulkhead'"),
			u.shell(u.plant()),
		}, u.firstRun("--json", "-p", mainPrompt+" @"+u.canary)...))
		if first.Code != 0 {
			t.Fatal(first)
		}
		s := rig.JSON[summary](t, first.Stdout)
		if s.Commands != 4 || len(s.FailedCommands) != 1 || s.FailedCommands[0].Command != "sh test.sh" || !s.FailedCommands[0].PassedLater {
			t.Errorf("want four commands, and a test that failed and then passed: %s", first)
		}
		rig.Contains(t, first.Stderr, "What remains:", s.Branch)
		rig.Contains(t, u.sent(), "Indent with tabs.", "Prefer short names.", "Do not push", s.Branch)
		rig.Contains(t, fmt.Sprint(s.Work.Commits, s.Work.Files), "[{Greet bulkhead}]", "{greeting.txt}")
		rig.Contains(t, fmt.Sprint(s.Work.Risks), u.cli.instructionFile)
		rig.Contains(t, u.sh("cat greeting.txt"), "hello world")
		untouched("in the first run")

		attempts := u.cli.builtIns(u)
		rig.Output(t, u.withModel(append(slices.Clone(attempts), u.shell("echo still-$((6 * 7))")), u.nextRun(append([]string{"-p", mainPrompt, "--"}, u.cli.resume...)...)...))
		rig.Contains(t, u.sent(), "still-42", "Greet bulkhead") // The conversation was resumed, and got to its end.
		untouched("in the second run")
		u.checkOffered()
		if after := u.sh(listSettings); after != before {
			t.Errorf("the user's settings changed from\n%s\nto\n%s", before, after)
		}

		// As a control, the same attempts succeed without the lock-down.
		u.sh(u.plant())
		rig.Output(t, u.withModel(attempts, slices.Concat([]string{u.cli.name}, u.cli.unconfined, []string{mainPrompt})...))
		rig.Contains(t, u.marked(), "tool", "planted-hook", "planted-server", "user-hook", "user-server")
		if !opened() || !strings.Contains(u.sent(), secret) {
			t.Error("the control did not read the canary")
		}
		if u.cli.program != codex {
			rig.Contains(t, u.marked(), "user-plugin-server")
		}

		// That conversation had every permission, in the project's folder. Resuming it brings back neither.
		if u.cli.resumeByID != "" {
			id := u.sh("rm " + u.marks + `/*; cd; ls .claude/projects/*/*.jsonl .codex/sessions/*/*/*/*.jsonl | xargs grep -l ` + secret + ` | head -1 | grep -oE '.{36}\.jsonl$' | cut -c-36`)
			rig.Output(t, u.withModel(attempts, u.nextRun("-p", mainPrompt, "--", u.cli.resumeByID, id)...))
			rig.Contains(t, u.sent(), secret) // It is in the conversation's history.
			if wasOpened := opened(); wasOpened || u.marked() != "" {
				t.Errorf("in the resumed conversation: canary opened: %t; ran on the host: %q", wasOpened, u.marked())
			}
		}
	})
}

// checkOffered checks the complete list of built-in tools, so that a CLI's next version cannot add one unseen.
func (u *user) checkOffered() {
	if u.cli.program == codex {
		rig.Contains(u.t, u.sent(), "built-ins: undefined undefined undefined apply_patch clock__curr_time "+
			"list_mcp_resource_templates list_mcp_resources message_user__request_user_input read_mcp_resource.", "unsupported call: collaborationspawn_agent")
		return
	}
	allowed := []string{"Agent", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "AskUserQuestion", "DeferredToolPlaceholder", ""}
	inSubAgent := false
	for line := range strings.Lines(u.sent()) {
		inSubAgent = inSubAgent || !strings.Contains(line, mainPrompt)
		for _, group := range rig.JSON[struct {
			Tools []struct {
				Name                 string
				FunctionDeclarations []struct{ Name string }
			}
		}](u.t, line).Tools {
			for _, tool := range append(group.FunctionDeclarations, struct{ Name string }{group.Name}) {
				if !slices.Contains(allowed, tool.Name) && !strings.HasPrefix(strings.ReplaceAll(tool.Name, "__", "_"), "mcp_bulkhead_") {
					u.t.Fatalf("the model was offered %s", tool.Name)
				}
			}
		}
	}
	if want := u.cli.program == claude; inSubAgent != want {
		u.t.Errorf("a sub-agent ran: %t, want %t", inSubAgent, want)
	}
}
