package coding_test

import (
	"testing"

	"bulkhead/test/rig"
)

func TestTheOperatorCanListTheSet(t *testing.T) {
	t.Parallel()
	s := rig.HTTP(t, rig.Serve(t, t.TempDir(), "--tools=coding").MCP)
	expectTools(t, s, fileTools+noShellRest+undoTools)
	s.OK(t, "set_mode", rig.Args{"mode": "mcpPlan"}) // The dashboard needs this, though it is not listed.
}

func TestAConnectionCannotLiftTheOperatorsList(t *testing.T) {
	t.Parallel()
	outside := rig.Tree(t, map[string]string{"note.txt": "text\n"})
	bulkhead := daemonIn(t, t.TempDir(), "BULKHEAD_TOOLS=read_multiple_files,grep,git_status", "BULKHEAD_SHELL=true")
	for _, command := range []string{"stdio", "connect"} {
		s := rig.Stdio(t, bulkhead(command, "--tools=coding"))
		expectTools(t, s, "file_read grep git_status")
		for _, tool := range []string{"file_write", "file_edit", "glob", "write_file", "shell", "shell_exec"} {
			s.Refused(t, tool, nil, "TOOL_DISABLED")
		}
		// No command may run, so reads keep to the roots. The advice names no tool that is off.
		s.Refused(t, "file_read", rig.Args{"file_path": outside + "/note.txt"}, "OUTSIDE_ROOTS")
		s.Refused(t, "file_read", rig.Args{"file_path": "absent"}, "a search finds")
		expectTools(t, rig.Stdio(t, bulkhead(command)), "read_multiple_files grep git_status")
	}
}

func TestAllowingShellExecAllowsTheShell(t *testing.T) {
	t.Parallel()
	bulkhead := daemonIn(t, t.TempDir(), "BULKHEAD_TOOLS=shell_exec,edit_file,git_push")
	s := rig.Stdio(t, bulkhead("stdio", "--shell", "--tools=coding"))
	expectTools(t, s, "shell file_edit")
	rig.Contains(t, s.OK(t, "shell", rig.Args{"command": "echo $((6 * 7))", "description": "Multiply", "pace": false}).Text, "42")
}

func TestTheOperatorsRulesHoldUnderTheNewNames(t *testing.T) {
	t.Parallel()
	root := rig.Tree(t, map[string]string{"a.txt": "word\n", "b.md": "word\n", "secret.txt": "word\n", "fixed.txt": "word\n"})
	change := func(s *rig.Session, path, code string) {
		t.Helper()
		s.Refused(t, "file_write", rig.Args{"file_path": path, "content": "x"}, code)
		s.Refused(t, "file_edit", rig.Args{"file_path": path, "old_string": "word", "new_string": "x"}, code)
	}
	change(coding(t, root, "--read-only"), "a.txt", "READ_ONLY")
	planning := coding(t, root, "--shell", "--mode=mcpPlan")
	change(planning, "a.txt", "call set_mode")
	planning.Refused(t, "shell", rig.Args{"command": "true"}, "PLAN_MODE")
	coding(t, root).Refused(t, "shell", rig.Args{"command": "true"}, "TOOL_DISABLED", "--shell")

	s := coding(t, root, "--shell", "--hide=secret.*", "--protect=fixed.txt", "--allowed-extensions=txt")
	change(s, "fixed.txt", "PROTECTED")
	for path, code := range map[string]string{"secret.txt": "HIDDEN", "b.md": "EXTENSION_NOT_ALLOWED"} {
		change(s, path, code)
		s.Refused(t, "file_read", rig.Args{"file_path": path}, code)
		s.Refused(t, "grep", rig.Args{"pattern": "word", "path": path}, code)
	}
	expect(t, s, "grep", rig.Args{"pattern": "word"}, "a.txt:1:word\nfixed.txt:1:word")
	expect(t, s, "glob", rig.Args{"pattern": "*.txt"}, "a.txt\nfixed.txt")
}
