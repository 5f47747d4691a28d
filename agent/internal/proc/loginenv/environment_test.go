package loginenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"bulkhead/agent/internal/fs/roots/rootstest"
)

// user has a home directory, bash as the login shell, and an Environment.
type user struct {
	*Environment
	t        *testing.T
	home     string
	runs     int
	believed []string
}

func newUser(t *testing.T, files rootstest.Tree) *user {
	bash, err := exec.LookPath("bash")
	rootstest.Must(t, err)
	u := &user{t: t, home: filepath.Join(t.TempDir(), "my home")}
	files["project/"] = ""
	files.Write(t, u.home)
	t.Setenv("HOME", u.home)
	t.Setenv("SHELL", bash)
	u.Environment = NewEnvironment(Options{
		Run: u.run, SavedFile: u.home + "/saved", BusyDirs: []string{u.home + "/project"},
		Found: func(env []string) { u.believed = env },
	})
	t.Cleanup(u.Close)
	return u
}

func (u *user) run(args, env []string, _ time.Duration) (Output, error) {
	u.runs++
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(u.t.Context(), args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = env, &stdout, &stderr, &syscall.SysProcAttr{Setsid: true}
	err := cmd.Run()
	return Output{Stdout: stdout.String(), Stderr: stderr.String()}, err
}

func (u *user) get(key string) string {
	env, _, err := u.Current(u.t.Context())
	rootstest.Must(u.t, err)
	return Lookup(env, key)
}

// settle calls until the profile has stopped running and its inputs are watched.
func (u *user) settle() {
	for range 3 {
		u.get("")
	}
}

func (u *user) expect(key, want string) {
	u.t.Helper()
	if got := u.get(key); got != want {
		u.t.Errorf("%s is %q, want %q", key, got, want)
	}
}

func TestAChangeToAnythingThatTheProfileUsesIsSeen(t *testing.T) {
	for name, c := range map[string]struct{ before, after rootstest.Tree }{
		"a new profile":             {rootstest.Tree{}, rootstest.Tree{".profile": "export TOOL=new"}},
		"an edited profile":         {rootstest.Tree{".profile": "export TOOL=old"}, rootstest.Tree{".profile": "export TOOL=new"}},
		"a .bashrc on its own":      {rootstest.Tree{}, rootstest.Tree{".bashrc": "export TOOL=new"}},
		"a sourced file":            {rootstest.Tree{".profile": ". ~/.tool/env", ".tool/env": ""}, rootstest.Tree{".tool/env": "export TOOL=new"}},
		"a directory that appears":  {rootstest.Tree{".profile": "[ -d ~/.local/bin ] && export TOOL=new"}, rootstest.Tree{".local/bin/": ""}},
		"a version manager's file":  {rootstest.Tree{".profile": "export TOOL=$(cat ~/.vm/default)", ".vm/default": "old"}, rootstest.Tree{".vm/default": "new"}},
		"a file in a new directory": {rootstest.Tree{".profile": ". ~/a/b/env"}, rootstest.Tree{"a/b/env": "export TOOL=new"}},
		"the target of a link":      {rootstest.Tree{".profile": "-> dotfiles/profile", "dotfiles/profile": ""}, rootstest.Tree{"dotfiles/profile": "export TOOL=new"}},
		"a link's missing target":   {rootstest.Tree{".profile": "-> dotfiles/profile", "dotfiles/": ""}, rootstest.Tree{"dotfiles/profile": "export TOOL=new"}},
		"a drop-in": {
			rootstest.Tree{".profile": `if [ -d ~/rc.d ]; then for f in ~/rc.d/*; do . "$f"; done; fi`, "rc.d/a": ""},
			rootstest.Tree{"rc.d/b": "export TOOL=new"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, c.before)
			u.settle()
			c.after.Write(t, u.home)
			u.expect("TOOL", "new")
		})
	}
}

func TestAChangeIsSeenWithoutInotify(t *testing.T) {
	u := newUser(t, rootstest.Tree{})
	rootstest.Must(t, syscall.Close(u.watcher.fd))
	u.watcher.fd = -1
	u.settle()
	rootstest.Tree{".profile": "export TOOL=new"}.Write(t, u.home)
	u.expect("TOOL", "new")
}

func TestTheProfileDoesNotRunAgainWithoutCause(t *testing.T) {
	u := newUser(t, rootstest.Tree{".profile": "export PROJECT=~/project; echo more >>~/own-log; cat ~/own-log"})
	u.settle()
	before := u.runs
	rootstest.Tree{"project/new": "", "notes": ""}.Write(t, u.home)
	if u.settle(); u.runs != before {
		t.Errorf("it ran %d more times", u.runs-before)
	}
}

func TestAChangeWhileTheProfileRunsIsNotMissed(t *testing.T) {
	u := newUser(t, rootstest.Tree{".profile": "export TOOL=old"})
	u.opts.Run = func(args, env []string, timeout time.Duration) (Output, error) {
		defer rootstest.Tree{".profile": "export TOOL=new"}.Write(t, u.home)
		return u.run(args, env, timeout)
	}
	u.expect("TOOL", "old")
	u.expect("TOOL", "new")
}

func TestSavedVariablesAreWhatTheProfileStartsFrom(t *testing.T) {
	u := newUser(t, rootstest.Tree{".profile": `export SEEN="$A"`})
	u.settle()
	file := u.opts.SavedFile
	rootstest.Must(t, Save(file, []string{"A=one\ntwo", "HOME=/root"}, true))
	rootstest.Must(t, Save(file, []string{"B=added"}, false))
	u.expect("SEEN", "one\ntwo")
	u.expect("B", "added")
	u.expect("HOME", u.home)

	rootstest.Must(t, Save(file, []string{"C=only"}, true))
	u.expect("B", "")
	u.expect("C", "only")

	rootstest.Must(t, os.WriteFile(file, []byte(`{"version":1,"host":"an earlier container","env":["C=stale"]}`), 0o600))
	u.expect("C", "")
}

func TestALaterProfileCannotWidenTheSandbox(t *testing.T) {
	u := newUser(t, rootstest.Tree{".profile": "export CARGO_HOME=/first"})
	u.settle()
	rootstest.Tree{".profile": "export CARGO_HOME=/later PATH=/later/bin:$PATH"}.Write(t, u.home)
	rootstest.Must(t, Save(u.opts.SavedFile, []string{"GOCACHE=/saved"}, false))
	u.expect("CARGO_HOME", "/later")
	got := []string{Lookup(u.believed, "CARGO_HOME"), Lookup(u.believed, "GOCACHE"), Lookup(u.believed, "PATH")}
	if !slices.Equal(got, []string{"/first", "/saved", u.get("PATH")}) {
		t.Errorf("the sandbox was told %q", got)
	}
}
