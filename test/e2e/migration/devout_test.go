// Package migration_test uses the agent as the users of each older server did.
package migration_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/test/rig"
)

func listed(t *testing.T, s *rig.Session) string {
	t.Helper()
	list, err := s.ListTools(t.Context(), nil)
	rig.Must(t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(slices.Sorted(slices.Values(names)), " ")
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func TestThePresetsListExactlyEachServersTools(t *testing.T) {
	equal(t, listed(t, rig.Local(t, t.TempDir(), "--tools=devout")),
		"change-cwd git-add git-checkout-branch git-clone git-commit-all git-commit-files git-diff git-log git-pull git-push git-status "+
			"list-files move new-dir new-dirs read show-cwd write")
	s := rig.Local(t, t.TempDir(), "--tools=aibd", "--shell")
	equal(t, listed(t, s), "create_directory delete_multiple_files directory_tree edit_file get_file_info get_mode list_allowed_directories "+
		"move_file read_multiple_files search_files set_mode shell_exec write_file")
	s.OK(t, "show-cwd", nil) // a preset forbids nothing
	rig.Contains(t, listed(t, rig.Local(t, t.TempDir(), "--tools=all")), "git-status", "git_status", "inspect_resource_limits", "optimize_workspace_context")
}

func TestAListOfNamesForbidsTheRestUnderEveryAlias(t *testing.T) {
	s := rig.Local(t, t.TempDir(), "--tools=new_dir,list_files,read_multiple_files")
	equal(t, listed(t, s), "list-files new-dir read_multiple_files")
	for _, tool := range []string{"write", "write_file", "create_directory", "new-dirs", "set_mode"} {
		s.Refused(t, tool, rig.Args{"path": "a"}, "TOOL_DISABLED", "--tools")
	}
}

func TestDevoutsFileToolsAnswerInItsWords(t *testing.T) {
	root := rig.Tree(t, map[string]string{"Makefile": "all:\n", "empty": ""})
	rig.Output(t, exec.CommandContext(t.Context(), "sh", "-c", `cd "$0" && ln -s Makefile link && mkfifo pipe`, root))
	s := rig.Local(t, root)
	const config = "{\n  \"port\": 3000,\n  \"debug\": true\n}"
	for _, c := range []struct {
		tool string
		args rig.Args
		want string
	}{
		{"new-dirs", rig.Args{"path": "my_app", "children": []string{"src", "test", "docs"}}, "Directory structure created successfully:\n  - my_app\n  - src\n  - test\n  - docs"},
		{"list-files", nil, "Contents of .:\n[FILE] Makefile (5 bytes)\n[FILE] empty (0 bytes)\n[LINK] link\n[DIR] my_app\n[OTHER] pipe"},
		{"write", rig.Args{"path": "my_app/config.json", "content": config}, "Content written to file successfully: my_app/config.json (35 bytes)"},
		{"show-cwd", nil, "Current working directory: " + root},
		{"read", rig.Args{"path": "my_app/config.json"}, "Content of my_app/config.json (35 bytes):\n\n" + config},
		{"read", rig.Args{"path": "./empty"}, "File is empty: ./empty"},

		{"change-cwd", rig.Args{"path": "my_app"}, "Changed working directory to: " + root + "/my_app"},
		{"new-dir", rig.Args{"path": "a/b"}, "Directory created successfully: a/b"},
		{"write", rig.Args{"path": "log", "content": "one\n"}, "Content written to file successfully: log (4 bytes)"},
		{"write", rig.Args{"path": "log", "content": "two\n", "mode": "append"}, "Content appended to file successfully: log (4 bytes)"},
		{"move", rig.Args{"source": "log", "destination": "config.json"}, "Moved successfully: log -> config.json"},
		{"read", rig.Args{"path": "../my_app//config.json"}, "Content of ../my_app//config.json (8 bytes):\n\none\ntwo\n"},
		{"list-files", rig.Args{"path": "a"}, "Contents of a:\n[DIR] b"},
		{"read_multiple_files", rig.Args{"paths": "Makefile"}, "Makefile:\nall:\n"}, // does not follow the directory
	} {
		equal(t, s.OK(t, c.tool, c.args).Text, c.want)
	}
	for _, path := range []string{"/etc/passwd", "../../../etc"} {
		s.Refused(t, "read", rig.Args{"path": path}, "OUTSIDE_ROOTS")
		s.Refused(t, "change-cwd", rig.Args{"path": path}, "OUTSIDE_ROOTS")
	}
	s.Refused(t, "change-cwd", rig.Args{"path": "config.json"}, "WRONG_FILE_TYPE")
}

func TestDevoutsGitToolsAnswerInItsWords(t *testing.T) {
	root := t.TempDir()
	env := append(rig.Environment(t), "GIT_CONFIG_NOSYSTEM=1")
	setup := exec.CommandContext(t.Context(), "sh", "-ec", `git config --global user.name Tester; git config --global user.email tester@example.com
		git init -qb main seed; for i in 1 2 3 4 5 6; do git -C seed commit -q --allow-empty -m "change $i"; done; git clone -q --bare seed app.git`)
	agent := rig.Command(t, root, "stdio", "--tools=devout")
	setup.Dir, setup.Env, agent.Env = root, env, env
	rig.Output(t, setup)
	s := rig.Stdio(t, agent)
	call := func(tool string, args rig.Args, heading string, wants ...string) string {
		t.Helper()
		text := s.OK(t, tool, args).Text
		first, _, _ := strings.Cut(text, "\n")
		equal(t, first, heading)
		rig.Contains(t, text, wants...)
		return text
	}

	call("git-clone", rig.Args{"url": "app.git"}, "Git clone successful:")
	s.OK(t, "change-cwd", rig.Args{"path": "app"})
	if log := call("git-log", rig.Args{"args": "--oneline -5"}, "Git log:", "change 2"); strings.Count(log, "change") != 5 {
		t.Error(log)
	}
	call("git-checkout-branch", rig.Args{"branch": "user-authentication"}, "Git checkout branch successful:", "Switched to a new branch 'user-authentication'")
	files := []string{"src/auth.erl", "test/auth_test.erl"}
	for _, path := range append(files, "single_file.txt") {
		s.OK(t, "write", rig.Args{"path": path, "content": "first\n"})
	}
	call("git-add", rig.Args{"files": files}, "Git add successful:")
	call("git-add", rig.Args{"file": "single_file.txt"}, "Git add successful:")
	call("git-commit-files", rig.Args{"files": files, "message": "Add user auth"}, "Git commit files successful:", "2 files changed")
	equal(t, s.OK(t, "git-status", nil).Text, "Git status:\nA  single_file.txt\n")
	s.OK(t, "write", rig.Args{"path": files[0], "content": "second\n"})
	call("git-diff", nil, "Git diff:", "-first\n+second")
	call("git-commit-all", rig.Args{"message": "The rest"}, "Git commit all successful:")
	call("git-diff", rig.Args{"ref": "HEAD~1"}, "Git diff:", "single_file.txt")
	call("git-diff", rig.Args{"ref1": "HEAD~2", "ref2": "HEAD~1"}, "Git diff:", "auth_test.erl")
	call("git-pull", rig.Args{"remote": "origin", "branch": "main"}, "Git pull successful:")
	call("git-push", rig.Args{"remote": "origin"}, "Git push successful:", "[new branch]")
	call("git-log", nil, "Git log:", "The rest", "change 1")
}

func TestDevoutsSettingsResourcesAndPrompts(t *testing.T) {
	root := rig.Tree(t, map[string]string{"dir/a.txt": ""})
	s := rig.Local(t, root, "--max-file-size=8", "--allowed-extensions=.txt,.md", "--recursive-delete", "--tools=write,delete_multiple_files")
	s.Refused(t, "write", rig.Args{"path": "a.txt", "content": "123456789"}, "--max-file-size")
	s.Refused(t, "write", rig.Args{"path": "a.erl", "content": ""}, "--allowed-extensions")
	s.OK(t, "delete_multiple_files", rig.Args{"paths": filepath.Join(root, "dir"), "recursive": true})

	read := func(s *rig.Session, uri string) string {
		result, err := s.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
		rig.Must(t, err)
		return result.Contents[0].Text
	}
	for _, scheme := range []string{"devout", "bulkhead"} {
		rig.Contains(t, read(s, scheme+"://status"), `{"status":"running","base_dir":"`+root+`","config":{"max_file_size":8,"allowed_extensions":[".txt",".md"],"enable_recursive_delete":true`)
		rig.Contains(t, read(s, scheme+"://help"), "### write\n", "`content`")
	}
	rig.Contains(t, read(rig.Local(t, root, "--allowed-extensions=all"), "devout://status"), `"max_file_size":10485760,"allowed_extensions":"all"`)

	prompt := func(name, kind string) (string, error) {
		result, err := s.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: name, Arguments: map[string]string{"project_name": "my_app", "project_type": kind}})
		if err != nil {
			return "", err
		}
		return result.Messages[0].Content.(*mcp.TextContent).Text, nil
	}
	for kind, want := range map[string]string{
		"erlang": "src, include, test, priv, rebar.config", "web": "src, static, templates, config, tests",
		"api": "src, tests, docs, config, schemas", "library": "src, tests, docs, examples, benchmarks",
	} {
		text, _ := prompt("create_project", kind)
		rig.Contains(t, text, "Create a project structure for 'my_app' ("+kind+" project).", want)
		text, _ = prompt("create_project_with_git", kind)
		rig.Contains(t, text, want, "first commit")
	}
	if _, err := prompt("create_project", "cobol"); err == nil || !strings.Contains(err.Error(), "erlang, web, api, library") {
		t.Errorf("error = %v", err)
	}
}
