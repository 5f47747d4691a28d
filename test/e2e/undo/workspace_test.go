// Package undo tests checkpoints on the real agent: undoing commands, the
// command line for people, kills, full disks and shared state.
package undo

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// workspace is a folder whose agents and commands share one state directory.
type workspace struct {
	t    *testing.T
	root string
	env  []string
}

func newWorkspace(t *testing.T, files map[string]string) workspace {
	root := rig.Tree(t, files)
	return workspace{t, root, rig.Command(t, root).Env}
}

func (w workspace) command(args ...string) *exec.Cmd {
	cmd := exec.Command(rig.Agent(w.t), args...)
	cmd.Dir, cmd.Env = w.root, w.env
	return cmd
}

func (w workspace) agent(flags ...string) *rig.Session {
	return rig.Stdio(w.t, w.command(append([]string{"stdio", "--shell"}, flags...)...))
}

// undo runs `bulkhead undo`, which must succeed.
func (w workspace) undo(args ...string) string {
	w.t.Helper()
	return rig.Output(w.t, w.command(append([]string{"undo"}, args...)...))
}

// sh runs a script as a person does, outside the agent.
func (w workspace) sh(script string) {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.root, w.env
	rig.Output(w.t, cmd)
}

// picture maps each path to its type, mode and content or target.
type picture map[string]string

func (w workspace) picture() picture {
	w.t.Helper()
	seen := picture{}
	rig.Must(w.t, filepath.WalkDir(w.root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == w.root {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content string
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(name)
			content = string(data)
		} else if info.Mode().Type() == fs.ModeSymlink {
			content, err = os.Readlink(name)
		}
		seen[strings.TrimPrefix(name, w.root+"/")] = fmt.Sprint(info.Mode(), " ", content)
		return err
	}))
	return seen
}

func (w workspace) want(want picture) {
	w.t.Helper()
	got := w.picture()
	for name, entry := range want {
		if got[name] != entry {
			w.t.Errorf("%q is %.60q, want %.60q", name, got[name], entry)
		}
	}
	for name := range got {
		if _, wanted := want[name]; !wanted {
			w.t.Errorf("%q should not exist", name)
		}
	}
	if w.t.Failed() {
		w.t.FailNow()
	}
}

type checkpoint struct{ ID, Time, Tool, Summary string }

func checkpoints(t *testing.T, s *rig.Session) []checkpoint {
	t.Helper()
	return rig.JSON[struct{ Checkpoints []checkpoint }](t, s.OK(t, "list_checkpoints", nil).Text).Checkpoints
}

func script(line string) rig.Args { return rig.Args{"command": line, "timeout": 60000} }

// shell runs a command that must succeed, and returns its notices.
func shell(t *testing.T, s *rig.Session, line string) string {
	t.Helper()
	reply := s.OK(t, "shell_exec", script(line))
	if rig.JSON[struct{ ExitCode int }](t, reply.Text).ExitCode != 0 {
		t.Fatalf("%s: %s", line, reply)
	}
	return strings.Join(reply.Notices, "\n")
}

func write(t *testing.T, s *rig.Session, path, content string) rig.Reply {
	t.Helper()
	return s.OK(t, "write_file", rig.Args{"path": path, "content": content})
}

func begins(t *testing.T, text, want string) {
	t.Helper()
	if !strings.HasPrefix(text, want) {
		t.Errorf("%q should begin this:\n%s", want, text)
	}
}
