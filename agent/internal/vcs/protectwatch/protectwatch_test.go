package protectwatch

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
)

func TestOnlyChangesToProtectedFilesAreReported(t *testing.T) {
	t.Run("in a new project", func(t *testing.T) { tryChanges(t, 0) })
	t.Run("in one whose listings are kept", func(t *testing.T) { tryChanges(t, settleTime) })
}

func tryChanges(t *testing.T, age time.Duration) {
	var trials []func()
	const project = "mkdir -p .git/hooks .vscode src; touch .git/config .vscode/tasks.json .mcp.json deploy.yml src/lint; ln -s ../../src/lint .git/hooks/pre-push;" +
		"for d in modules/libs/a modules/libs/a/modules/b worktrees/w; do mkdir -p .git/$d/hooks; touch .git/$d/HEAD .git/$d/config; done;" +
		`mkdir scripts; printf '[core]\n\thooksPath = scripts\n' >shared.ini;` +
		`printf '[branch "x"]\n\tremote = origin\n\tmerge = refs/heads/x\n[include]\n\tpath = ../shared.ini\n' >.git/config`
	for script, want := range map[string]string{
		"echo x >>.git/config":                                        ".git/config",
		"touch .git/hooks/pre-commit":                                 "pre-commit",
		"echo x >.vscode/tasks.json":                                  "tasks.json",
		"echo x >>.git/hooks/pre-push":                                "pre-push",
		"ln -s /only/on/the/host .git/hooks/update":                   "update",
		"touch .git/config.worktree":                                  "config.worktree",
		"echo ../src >.git/commondir":                                 "commondir",
		"rm -r .git; echo gitdir: src >.git":                          `/.git"`,
		"echo x >>.git/modules/libs/a/config":                         "libs/a/config",
		"touch .git/modules/libs/a/modules/b/hooks/update":            "b/hooks/update",
		"echo ../../../src >.git/worktrees/w/commondir":               "w/commondir",
		"cd .git/modules; ln -s . x; ln -s . y":                       "modules/x",
		"cd .git/modules/libs/a; touch index HEAD":                    "",
		"git config -f .git/config --remove-section branch.x":         "",
		"git config -f .git/config branch.y.remote origin":            "",
		"git config -f .git/config branch.x.remote ssh://elsewhere/r": ".git/config",
		"git config -f .git/config branch.x.mergeOptions -sx":         ".git/config",
		"git config -f shared.ini core.pager x":                       "shared.ini",
		"touch scripts/pre-commit":                                    "scripts/pre-commit",
		"rm .mcp.json":                                                ".mcp.json",
		"mkdir -p .devcontainer/a; touch .devcontainer/a/b":           ".devcontainer/a/b",
		"echo x >deploy.yml":                                          "deploy.yml",
		"cd .vscode; touch 1 2 3 4 5 6 7 8 9 10":                      "and 2 more",
		"touch src/a b .git/index .git/hooks/x.sample":                "",
	} {
		dir := t.TempDir()
		sh := func(script string) {
			if out, err := exec.CommandContext(t.Context(), "sh", "-c", `cd "$0"; `+script, dir).CombinedOutput(); err != nil {
				t.Fatalf("%s: %s", script, out)
			}
		}
		sh(project)
		set, err := roots.Open([]string{dir}, roots.Policy{Protect: []string{"deploy.*"}})
		if err != nil {
			t.Fatal(err)
		}
		defer set.Close()
		trials = append(trials, func() {
			after := Observer(set, nil)(t.Context(), jobs.Start{})
			sh(script)
			if got := strings.Join(after(jobs.Event{Kind: jobs.Ended}), "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s: got %q, want %q", script, got, want)
			}
		})
	}
	time.Sleep(age)
	for _, trial := range trials {
		trial()
	}
}
