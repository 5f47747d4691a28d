package checkpoint

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/internal/fault"
)

type layout = rootstest.Tree

// agent is a history with the file tools, as the agent wires them.
type agent struct {
	*History
	rootstest.Workspace
	t *testing.T
}

func newAgent(t *testing.T, content layout, options Options) *agent {
	t.Helper()
	options.StateDir = t.TempDir()
	return agentIn(t, rootstest.New(t, roots.Policy{}, content), options)
}

func agentIn(t *testing.T, w rootstest.Workspace, options Options) *agent {
	if options.MaxFileSize == 0 {
		options.MaxFileSize = 4 << 20
	}
	if options.MaxWait == 0 {
		options.MaxWait = time.Minute
	}
	if options.ShortRun == 0 {
		options.ShortRun = time.Hour
	}
	if options.MaxWatches == 0 {
		options.MaxWatches = 10_000
	}
	options.Names = fault.Names{RestoreStep: "restore_checkpoint", ListSteps: "list_checkpoints", OnlyThisStep: "only: true"}
	tools := files.New(w.Set, files.Options{MaxFileSize: options.MaxFileSize, RecursiveDelete: true, StateDir: options.StateDir})
	a := &agent{History: New(w.Set, tools, options), Workspace: w, t: t}
	t.Cleanup(a.Close)
	return a
}

// twin is a second agent on the same folder and state directory.
func (a *agent) twin() *agent { return agentIn(a.t, a.Workspace, a.options) }

func (a *agent) call(tool string, run func(context.Context)) string {
	ctx, call := a.Begin(a.t.Context(), tool)
	run(ctx)
	return strings.Join(call.End(), "\n")
}

func (a *agent) write(name, content string) string {
	return a.call("write_file", func(ctx context.Context) {
		if _, err := a.files.Write(ctx, name, content); err != nil {
			a.t.Error(err)
		}
	})
}

func (a *agent) delete(names ...string) string {
	return a.call("delete_multiple_files", func(ctx context.Context) {
		for _, name := range names {
			_, err := a.files.Delete(ctx, name, true)
			rootstest.Must(a.t, err)
		}
	})
}

// sh runs a script unobserved, as a person or a job that is under way does.
func (a *agent) sh(script string) {
	a.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = a.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		a.t.Fatalf("%s: %v: %s", script, err, out)
	}
}

// command runs a script as a step, and returns the notices.
func (a *agent) command(script string) string {
	a.t.Helper()
	var notices []string
	a.call("shell_exec", func(ctx context.Context) {
		listener := a.Observe(ctx, jobs.Start{Job: &jobs.Job{Line: script}})
		a.sh(script)
		notices = listener(jobs.Event{Kind: jobs.Ended})
	})
	return strings.Join(notices, "\n")
}

// settle lets the clock tick and scans, after which stamps are trusted and
// unchanged folders are skipped.
func (a *agent) settle() {
	time.Sleep(25 * time.Millisecond)
	rootstest.Must(a.t, a.refresh(a.t.Context()).err)
}

// job begins a step that outlives its call.
func (a *agent) job(line string) (end func() string) {
	var listener jobs.Listener
	a.call("shell_exec", func(ctx context.Context) {
		listener = a.Observe(ctx, jobs.Start{Job: &jobs.Job{Line: line}, Background: true})
		listener(jobs.Event{Kind: jobs.Detached})
	})
	return func() string { return strings.Join(listener(jobs.Event{Kind: jobs.Ended}), "\n") }
}

func (a *agent) undo(request Request) string {
	a.t.Helper()
	report, err := a.Restore(a.t.Context(), request)
	if report != nil && err != nil {
		a.t.Fatalf("%v\n%s", err, report.Text(1<<20))
	}
	rootstest.Must(a.t, err)
	return report.Text(1 << 20)
}

// refused returns the error and the report of a restore that must fail.
func (a *agent) refused(request Request, code fault.Code) string {
	a.t.Helper()
	report, err := a.Restore(a.t.Context(), request)
	if err == nil || fault.CodeOf(err) != code {
		a.t.Fatalf("the restore gave %v, want %s", err, code)
	}
	if report == nil {
		return err.Error()
	}
	return err.Error() + "\n" + report.Text(1<<20)
}

func (a *agent) paths(names ...string) []roots.Path {
	_, paths, err := Select(a.Set, "", names)
	rootstest.Must(a.t, err)
	return paths
}

// summaries lists the steps, oldest first.
func (a *agent) summaries() (all []string) {
	steps, err := a.List(a.t.Context())
	rootstest.Must(a.t, err)
	for _, step := range slices.Backward(steps) {
		all = append(all, step.Summary)
	}
	return all
}

func (a *agent) wantSteps(want ...string) {
	a.t.Helper()
	if got := a.summaries(); !slices.Equal(got, want) {
		a.t.Fatalf("the steps are\n%q, want\n%q", got, want)
	}
}

func (a *agent) wantLayout(want layout) {
	a.t.Helper()
	if got := rootstest.Read(a.t, a.Dir); !maps.Equal(got, want) {
		a.t.Fatalf("the workspace holds\n%.200q, want\n%.200q", got, want)
	}
}

// node is an entry as a user sees it. The zero node is nothing.
type node struct {
	mode    fs.FileMode
	content string
}

func (n node) String() string { return fmt.Sprintf("%v %.40q", n.mode, n.content) }

type picture map[string]node

// picture reads the workspace with none of the code under test.
func (a *agent) picture() picture {
	a.t.Helper()
	seen := picture{}
	for name, content := range rootstest.Read(a.t, a.Dir) {
		info, err := os.Lstat(filepath.Join(a.Dir, name))
		rootstest.Must(a.t, err)
		seen[strings.TrimSuffix(name, "/")] = node{info.Mode(), content}
	}
	return seen
}

func (a *agent) wantPicture(want picture) {
	a.t.Helper()
	got := a.picture()
	for name, c := range differences(want, got) {
		a.t.Errorf("%q is %v, want %v", name, c.after, c.before)
	}
	if a.t.Failed() {
		a.t.FailNow()
	}
}

type difference struct{ before, after node }

func (d difference) String() string { return fmt.Sprintf("{%v to %v}", d.before, d.after) }

func differences(before, after picture) map[string]difference {
	found := map[string]difference{}
	for _, side := range []picture{before, after} {
		for name := range side {
			if before[name] != after[name] {
				found[name] = difference{before[name], after[name]}
			}
		}
	}
	return found
}

func says(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func omits(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Errorf("%q should not be in:\n%s", word, text)
		}
	}
}

// git runs a script that may use git, with none of this machine's settings. Its command
// save commits everything, late enough that no entry of git's index is racily clean.
func (a *agent) git(script string) {
	a.t.Helper()
	rootstest.Git(a.t, a.Dir) // This skips the test if git is missing.
	a.sh(`export HOME=/nonexistent GIT_CONFIG_NOSYSTEM=1
		save() { sleep 0.03; git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm saved; }
		` + script)
}

// bothWays runs a test with a watcher, and again with too few watches for one.
func bothWays(t *testing.T, test func(*testing.T, Options)) {
	t.Run("watching", func(t *testing.T) { test(t, Options{}) })
	t.Run("scanning", func(t *testing.T) { test(t, Options{MaxWatches: 1}) })
}

// dirOnAnotherFileSystem returns a temporary folder into which a workspace's files cannot be linked.
func dirOnAnotherFileSystem(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // t.TempDir is beside the workspace.
	rootstest.Must(t, err)
	t.Cleanup(func() { rootstest.Must(t, os.RemoveAll(dir)) })
	return dir
}
