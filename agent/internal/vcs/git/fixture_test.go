package git

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/internal/fault"
)

// fixture is a Client whose root is a repository with a.txt committed on main.
type fixture struct {
	*Client
	t    *testing.T
	ctx  context.Context
	dir  string
	call Call
}

func newFixture(t *testing.T, setup string) fixture {
	rootstest.Git(t, "") // skips if there is no git
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	workspace := rootstest.New(t, roots.Policy{}, nil)
	f := fixture{t: t, ctx: t.Context(), dir: workspace.Dir, call: Call{Budget: 32 << 10}}
	f.sh(`git config --global user.name Tester; git config --global user.email tester@example.com; git config --global maintenance.auto false
		git init -q -b main; mkdir -p .git/hooks; echo one >a.txt; git add .; git commit -qm first
		` + setup)
	box := sandbox.New(sandbox.Policy{Mode: sandbox.Off})
	runner, err := jobs.New(jobs.Options{Dir: t.TempDir(), Sandbox: box})
	rootstest.Must(t, err)
	t.Cleanup(runner.Close)
	f.Client = New(workspace.Set, runner, box, true)
	return f
}

// sh runs a script in the root, as the user would.
func (f fixture) sh(script string) string {
	f.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(f.ctx, "sh", "-ec", script)
	cmd.Dir, cmd.Stderr = f.dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		f.t.Fatalf("%s: %v: %s", script, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (f fixture) expect(script, want string) {
	f.t.Helper()
	if got := f.sh(script); got != want {
		f.t.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
}

// ok returns the text and notices of an operation that must succeed.
func (f fixture) ok(out Output, err error) string {
	f.t.Helper()
	rootstest.Must(f.t, err)
	return strings.Join(append([]string{out.Text}, out.Notices...), "\n")
}

func expectFault(t *testing.T, err error, code fault.Code, wants ...string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != code {
		t.Fatalf("got %v, want a fault with the code %s", err, code)
	}
	expectText(t, err.Error(), wants...)
}

func expectText(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files to another user")
	}
}
