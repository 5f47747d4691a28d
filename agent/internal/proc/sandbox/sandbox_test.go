package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// fixture is a home directory with a project and the agent's state in it.
type fixture struct {
	*Sandbox
	home, root, state string
}

func newFixture(t *testing.T, writable ...string) fixture {
	t.Helper()
	if _, err := kernelABI(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{home: home, root: home + "/project", state: home + "/.local/state/bulkhead"}
	write(t, f.root+"/main.go", f.state+"/token", home+"/.gitconfig", home+"/.local/bin/npm")
	for i := range writable {
		writable[i] = filepath.Join(home, writable[i])
	}
	f.Sandbox = New(Policy{Mode: Require, Roots: []string{f.root}, Writable: writable, State: f.state, Names: fault.Names{ModeSetting: "--sandbox", WritableSetting: "--writable"}})
	f.tempDirs = nil // the whole fixture lies in /tmp
	f.LocateCaches([]string{"HOME=" + home, "PATH=/bin:" + home + "/.local/bin"})
	t.Cleanup(f.Close)
	return f
}

func write(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("text\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func (f fixture) sh(t *testing.T, script string) (output string, ok bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
	var out strings.Builder
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = f.root, []string{"HOME=" + f.home, "PATH=/usr/bin:/bin"}, &out, &out
	var err error
	if err := errors.Join(f.Do(func(bool) { err = cmd.Start() }), err); err != nil {
		t.Fatal(err)
	}
	err = cmd.Wait()
	return out.String(), err == nil
}

func (f fixture) allows(t *testing.T, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		if out, ok := f.sh(t, script); !ok {
			t.Errorf("%s: %s", script, out)
		}
	}
}

func (f fixture) denies(t *testing.T, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		if out, ok := f.sh(t, script); ok || !strings.Contains(out, "Permission denied") {
			t.Errorf("%s was not denied: %s", script, out)
		}
	}
}

func TestCommandsWriteOnlyWhereGranted(t *testing.T) {
	f := newFixture(t)
	f.allows(t, "mkdir -p a/b && echo x >a/b/f && ln a/b/f a/g && ln -s g a/l && mkfifo a/p && rm -r a",
		"echo x >/dev/null", "echo x >~/.cache/f", "echo x >~/.npm/f", "cat ~/.gitconfig", "ls ~ /")
	f.denies(t, "echo x >>~/.gitconfig", "touch ~/new", "mkdir ~/new", "rm ~/.gitconfig", "mv main.go ~",
		"ln -s ~/.gitconfig link && echo x >link")
}

func TestTheAgentItselfStaysUnconfined(t *testing.T) {
	f := newFixture(t)
	failures := make(chan error, 64)
	_ = f.Do(func(bool) {
		for range cap(failures) {
			go func() { failures <- os.WriteFile(f.state+"/token", nil, 0o600) }()
		}
	})
	for range cap(failures) {
		if err := <-failures; err != nil {
			t.Fatal(err)
		}
	}
}

func TestStateIsHiddenByAnyName(t *testing.T) {
	f := newFixture(t)
	if err := os.Symlink(f.state, f.home+"/shortcut"); err != nil {
		t.Fatal(err)
	}
	f.denies(t, "cat ~/.local/state/bulkhead/token", "cat ~/shortcut/token", "cat /proc/self/root$HOME/shortcut/token")
	if status := f.Status(); !status.Enforced || status.Exposed != "" {
		t.Errorf("status is %+v", status)
	}
}

func TestStateUnderAGrantIsReportedAsExposed(t *testing.T) {
	f := newFixture(t, ".local")
	f.allows(t, "cat ~/.local/state/bulkhead/token")
	if exposed := f.Status().Exposed; !strings.Contains(exposed, f.home+"/.local") {
		t.Errorf("exposed is %q", exposed)
	}
}

func TestRulesFollowFilesThatAppearLater(t *testing.T) {
	f := newFixture(t, "later")
	f.denies(t, "mkdir ~/later")
	write(t, f.home+"/.npmrc", f.home+"/later/f", f.home+"/.m2/settings.xml", f.home+"/replacement")
	if err := os.Rename(f.home+"/replacement", f.home+"/.gitconfig"); err != nil {
		t.Fatal(err)
	}
	f.allows(t, "cat ~/.npmrc ~/.gitconfig", "touch ~/later/g ~/.m2/g")
	f.denies(t, "cat ~/.local/state/bulkhead/token")
}

func TestCommandsKeepSharingADomainWhileTheRulesAreTheSame(t *testing.T) {
	f := newFixture(t)
	// The rules also name what is beside the fixture in /tmp, which other programs may change during an attempt.
	for range 50 {
		f.Status()
		first := f.thread
		write(t, f.home+"/passing")
		if err := os.Remove(f.home + "/passing"); err != nil {
			t.Fatal(err)
		}
		if f.Status(); f.thread == first {
			return
		}
	}
	t.Error("the thread was replaced every time")
}

func TestCachesAreMadeOnlyForInstalledToolchains(t *testing.T) {
	home := t.TempDir()
	write(t, home+"/bin/cargo")
	environment{"HOME=" + home, "PATH=" + home + "/bin"}.makeCaches(knownCaches())
	if made, _ := filepath.Glob(home + "/*"); !slices.Equal(made, []string{home + "/.cargo", home + "/bin"}) {
		t.Errorf("the home directory holds %v", made)
	}
}

func TestAVariableCannotGrantTheHomeDirectory(t *testing.T) {
	env := environment{"HOME=/home/dev", "TMPDIR=/home/dev/", "XDG_CACHE_HOME=/", "CARGO_HOME=/home", "GOCACHE=off", "GOPATH=/home/dev:/other"}
	places := slices.Concat(env.tempDirs(), env.caches(slices.Concat(knownCaches(), programDirs(), packageDirs())))
	for _, place := range places {
		if roots.Within(place, "/home/dev") || !filepath.IsAbs(place) {
			t.Errorf("%s is granted", place)
		}
	}
	if !slices.Contains(places, "/home/dev/pkg") {
		t.Errorf("Go's module cache is not among %v", places)
	}
}

// A mount that denies granted paths looks, from inside, like a root that was
// never granted.
func TestAMountThatDeniesItsRootIsDetected(t *testing.T) {
	f := newFixture(t)
	thread, err := confine(newPlan(request{}), f.Status().ABI, false)
	if err != nil {
		t.Fatal(err)
	}
	defer thread.close()
	if err := thread.verify([]string{f.root}); !errors.Is(err, errMount) || !strings.Contains(err.Error(), f.root) {
		t.Errorf("got %v", err)
	}
}

func TestOnSuchAMountAutoRunsAndRequireRefuses(t *testing.T) {
	for _, mode := range []Mode{Auto, Require} {
		f := newFixture(t)
		f.policy.Mode = mode
		f.enforce(newPlan(request{}), f.Status().ABI)
		ran := false
		err := f.Do(func(confined bool) { ran = !confined })
		if status := f.Status(); status.Enforced || !strings.Contains(status.Reason, "mount") || len(status.Writable) > 0 {
			t.Errorf("%s: status is %+v", mode, status)
		}
		if ran != (mode == Auto) || (mode == Require) != (fault.CodeOf(err) == Unavailable) {
			t.Errorf("%s: ran unconfined: %v; error: %v", mode, ran, err)
		}
	}
}

func TestExplainNamesTheDirectoryToGrant(t *testing.T) {
	f := newFixture(t, "absent")
	write(t, f.home+"/My Data/f")
	f.Status()
	grant := `--writable "` + f.home + `"`
	for output, want := range map[string]string{
		"bash: line 1: HOME/x: Permission denied":                          grant,
		"/bin/sh: 1: cannot create HOME/a/b/c: Permission denied":          grant,
		"touch: cannot touch 'HOME/My Data/g': Permission denied":          `--writable "` + f.home + `/My Data"`,
		"mkdir: cannot create directory ‘HOME/d’: Permission denied":       grant,
		"PermissionError: [Errno 13] Permission denied: 'HOME/.gitconfig'": grant,
		"Error: EACCES: permission denied, open 'HOME/x'":                  grant,
		"go: mkdir HOME/x: permission denied":                              grant,
		"Caused by:\n  Permission denied (os error 13)":                    "--writable DIR",
		"/bin/sh: 1: cannot create ../x: Permission denied":                "--writable DIR",
		"mkdir: cannot create directory 'HOME/absent': Permission denied":  "create it",
		"cat: HOME/.local/state/bulkhead/token: Permission denied":         "own state",
		`sudo: The "no new privileges" flag is set, which prevents sudo`:   "--sandbox off",
		"bash: line 1: HOME/project/main.go: Permission denied":            "",
		"bash: line 1: ./foo: Permission denied":                           "--writable DIR",
		"git@example.com: Permission denied (publickey).":                  "",
		"make: *** No rule to make target 'all'.  Stop.":                   "",
	} {
		if got := f.Explain(strings.ReplaceAll(output, "HOME", f.home)); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s\n got %q\nwant %q", output, got, want)
		}
	}
}
