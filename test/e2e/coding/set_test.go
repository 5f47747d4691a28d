// Package coding_test drives the coding set of tools on the real binary.
package coding_test

import (
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const (
	fileTools   = "file_edit file_read file_write glob grep "
	undoTools   = " list_checkpoints restore_checkpoint"
	shellTools  = "job_input job_output job_stop shell"
	noShellRest = "delete_multiple_files git_add git_checkout_branch git_clone git_commit git_diff git_log git_pull git_push git_status move_file"
)

func coding(t *testing.T, root string, flags ...string) *rig.Session {
	t.Helper()
	return rig.Local(t, root, append([]string{"--tools=coding"}, flags...)...)
}

func toolNames(t *testing.T, s *rig.Session) []string {
	t.Helper()
	list, err := s.ListTools(t.Context(), nil)
	rig.Must(t, err)
	var names []string
	for _, tool := range list.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func expectTools(t *testing.T, s *rig.Session, want string) {
	t.Helper()
	if got := toolNames(t, s); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("the tools are %v, and should be %s", got, want)
	}
}

func expectDefaultTools(t *testing.T, s *rig.Session) {
	t.Helper()
	if got := toolNames(t, s); !slices.Contains(got, "read_multiple_files") || slices.Contains(got, "file_read") {
		t.Errorf("a connection that asked for no set got %v", got)
	}
}

func TestTheListIsShort(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--shell":                fileTools + shellTools + undoTools,
		"--shell --mode=mcpPlan": fileTools + shellTools + undoTools + " set_mode",
		"--shell --read-only":    fileTools + noShellRest + undoTools,
		"--mode=mcpPlan":         fileTools + noShellRest + undoTools + " set_mode",
		"--checkpoints=false":    fileTools + noShellRest,
		"":                       fileTools + noShellRest + undoTools,
	} {
		root := t.TempDir()
		expectTools(t, coding(t, root, strings.Fields(flags)...), want)

		cmd := rig.Command(t, root, append([]string{"stdio", "--tools=coding"}, strings.Fields(flags)...)...)
		cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		size := len(rig.Output(t, cmd))
		if t.Logf("with %q, tools/list has %d bytes", flags, size); size > 7000 {
			t.Error("that is over 7 KB")
		}
	}
}

func TestAdviceNamesOnlyListedTools(t *testing.T) {
	t.Parallel()
	root := rig.Tree(t, map[string]string{"dir/a.txt": "one\none\n", "mac.txt": "a\rb\r", "latin.txt": "caf\xe9\n", "dos.txt": "a\r\n", ".git/HEAD": ""})
	everyTool := toolNames(t, rig.Local(t, root, "--shell", "--tools=all"))
	for _, flags := range [][]string{{"--shell"}, nil} {
		s := coding(t, root, append(flags, "--memory-budget=16m")...)
		said := s.InitializeResult().Instructions
		for _, call := range []struct {
			tool string
			args rig.Args
		}{
			{"file_read", rig.Args{"file_path": "absent"}},
			{"file_read", rig.Args{"file_path": "dir"}},
			{"file_read", rig.Args{"file_path": `C:\a`}},
			{"file_read", rig.Args{"file_path": "mac.txt"}},
			{"file_read", rig.Args{"file_path": "latin.txt"}},
			{"grep", rig.Args{"pattern": "a"}},
			{"file_write", rig.Args{"file_path": "new/", "content": ""}},
			{"file_write", rig.Args{"file_path": "dos.txt", "content": "a\n"}},
			{"file_write", rig.Args{"file_path": "latin.txt", "content": "\uFFFD"}},
			{"file_write", rig.Args{"file_path": ".git/HEAD", "content": ""}},
			{"file_edit", rig.Args{"file_path": "dir/a.txt", "old_string": "", "new_string": "x"}},
			{"file_edit", rig.Args{"file_path": "dir/a.txt", "old_string": "one", "new_string": "x"}},
			{"file_edit", rig.Args{"file_path": "dir/a.txt", "old_string": "one \none", "new_string": "x"}},
			{"job_output", rig.Args{"jobId": "none"}},
		} {
			said += "\n" + s.Call(t, call.tool, call.args).String()
		}
		t.Log(said)
		listed := toolNames(t, s)
		for _, name := range append(everyTool, "oldText", "newText", "replaceAll", "background", root+"/") {
			isWord := name == "read" || name == "write" || name == "move" || name == "shell" || name == "job_output"
			if !isWord && !slices.Contains(listed, name) && strings.Contains(said, name) {
				t.Errorf("with %v, the model is told of %s", flags, name)
			}
		}
	}
}
