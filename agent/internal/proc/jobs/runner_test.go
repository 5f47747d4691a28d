package jobs

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/internal/fault"
)

// newRunner makes the test process a subreaper, so these tests cannot be parallel.
func newRunner(t *testing.T, opts Options) *Runner {
	t.Helper()
	opts.Subreaper = true
	if opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	r, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		r.Close()
		if left := r.ownChildren(procfs.System.Tree()); len(left) > 0 {
			t.Errorf("after Close there are still %+v", left)
		}
	})
	return r
}

func run(t *testing.T, r *Runner, line string) Result {
	t.Helper()
	result, err := r.Run(t.Context(), Command{Script: line, Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func background(t *testing.T, r *Runner, c Command) *Job {
	t.Helper()
	c.Background = true
	started, err := r.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return started.Job
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func printed(j *Job, text string) func() bool {
	return func() bool { return strings.Contains(j.Page(0, 1<<10).Text, text) }
}

func stop(j *Job) Result {
	j.Stop()
	<-j.Done()
	result, _ := j.Result()
	return result
}

func assertGone(t *testing.T, pids string) {
	t.Helper()
	if len(strings.Fields(pids)) == 0 {
		t.Fatal("no pid was printed")
	}
	for text := range strings.FieldsSeq(pids) {
		if pid, err := strconv.Atoi(text); err == nil {
			if p, err := procfs.System.Read(pid); err == nil {
				t.Errorf("%+v is still there", p)
			}
		}
	}
}

func TestEndedByTellsAnExitFromASignal(t *testing.T) {
	r := newRunner(t, Options{})
	for line, want := range map[string]Result{
		"exit 0":        {EndedBy: Exit},
		"exit 137":      {EndedBy: Exit, ExitCode: 137},
		"kill -KILL $$": {EndedBy: Signal, ExitCode: 137, Signal: syscall.SIGKILL},
		"--version":     {EndedBy: Exit, ExitCode: 127},
	} {
		if got := run(t, r, line); got.EndedBy != want.EndedBy || got.ExitCode != want.ExitCode || got.Signal != want.Signal {
			t.Errorf("%s: ended by %s with %d, signal %d", line, got.EndedBy, got.ExitCode, got.Signal)
		}
	}
}

func TestRunPassesEverythingWithoutAShell(t *testing.T) {
	t.Setenv("DROPPED", "x")
	t.Setenv("BULKHEAD_TOKEN", "secret")
	t.Setenv("VSCODE_IPC_HOOK_CLI", "/socket")
	r, dir := newRunner(t, Options{}), t.TempDir()
	r.SetEnv([]string{"SSH_AUTH_SOCK=/old"})
	r.SetEnv([]string{"SSH_AUTH_SOCK=/new"})
	var streamed strings.Builder
	result, err := r.Run(t.Context(), Command{
		Args: []string{"sh", "-c", `cat; echo "$1 $ADDED $SSH_AUTH_SOCK [$DROPPED$BULKHEAD_TOKEN$VSCODE_IPC_HOOK_CLI]"; pwd >&2`, "sh", "$(x) *"},
		Dir:  dir, Env: []string{"ADDED=1", "DROPPED"}, Stdin: "in\n", Stdout: &streamed,
	})
	const want = "in\n$(x) * 1 /new []\n"
	if err != nil || result.Stdout.String() != want || streamed.String() != want || result.Stderr.String() != dir+"\n" {
		t.Errorf("got %q, %q, %q, %v", result.Stdout, streamed.String(), result.Stderr, err)
	}
}

type refusingWriter struct{}

func (refusingWriter) Write([]byte) (int, error) { return 0, errors.New("enough") }

func TestAWriterThatFailsEndsTheCommand(t *testing.T) {
	result, err := newRunner(t, Options{}).Run(t.Context(), Command{Args: []string{"yes"}, Stdout: refusingWriter{}})
	if err != nil || result.EndedBy != Cancelled {
		t.Errorf("ended by %s, %v", result.EndedBy, err)
	}
}

func TestWhatCannotStartIsAFault(t *testing.T) {
	r := newRunner(t, Options{})
	for want, script := range map[fault.Code]Command{
		fault.InvalidArgument: {Script: "echo \x00"},
		fault.TooLarge:        {Script: strings.Repeat("x", MaxScript+1)},
		StartFailed:           {Script: "true", Dir: "/no/such/place"},
	} {
		if _, err := r.Run(t.Context(), script); fault.CodeOf(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := r.Run(t.Context(), Command{Args: []string{"no-such-program"}}); fault.CodeOf(err) != NoProgram {
		t.Errorf("got %v", err)
	}
	if result := run(t, r, "#"+strings.Repeat("x", MaxScript-1)); result.ExitCode != 0 {
		t.Errorf("the longest command exited with %d", result.ExitCode)
	}
}

func TestEveryDescendantIsTheKernelsFirstVictim(t *testing.T) {
	r := newRunner(t, Options{})
	for range 20 {
		if got := run(t, r, "(cat /proc/self/oom_score_adj); true").Stdout.String(); got != "1000\n" {
			t.Fatalf("oom_score_adj is %q", got)
		}
	}
}

func TestWhatAProgramThatIsNotHeldStartsGetsTheOOMScoreToo(t *testing.T) {
	const untilRanked = `(until read rank </proc/self/oom_score_adj && [ $rank = 1000 ]; do sleep 0.01; done); echo ranked`
	result, err := newRunner(t, Options{}).Run(t.Context(), Command{Args: []string{"bash", "-c", untilRanked}, SkipPtraceHold: true, Timeout: time.Minute})
	if err != nil || result.Stdout.String() != "ranked\n" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestStopEndsProcessesHoweverTheyHide(t *testing.T) {
	r := newRunner(t, Options{})
	const sleeper = `sh -c 'echo $$; exec sleep 99'`
	j := background(t, r, Command{Script: strings.Join([]string{
		sleeper + " &",
		"(setsid " + sleeper + " &)",
		"(env -i setsid " + sleeper + " &)",
		`(setsid sh -c 'echo $$; exec sleep 99 >/dev/null 2>&1' &)`,
		`sh -c 'trap "" TERM; echo $$; exec sleep 99' &`,
		`sh -c 'echo $$; kill -STOP $$' &`,
		"set -m; " + sleeper,
	}, "\n")})
	until(t, "all seven run", func() bool { return len(strings.Fields(j.Page(0, 1<<10).Text)) == 7 })
	pids := j.Page(0, 1<<10).Text
	if result := stop(j); result.EndedBy != Cancelled {
		t.Errorf("ended by %s", result.EndedBy)
	}
	assertGone(t, pids)
}

func TestAStoppedCommandMayCleanUpFirst(t *testing.T) {
	j := background(t, newRunner(t, Options{}), Command{Script: "trap 'echo tidied; exit 3' TERM; echo ready; while :; do sleep 0.05; done"})
	until(t, "it is ready", printed(j, "ready"))
	if result := stop(j); result.ExitCode != 3 || !printed(j, "tidied")() {
		t.Errorf("exit code %d, output %q", result.ExitCode, j.Page(0, 100).Text)
	}
}

func TestWhatACommandLeavesRunningIsItsJob(t *testing.T) {
	r := newRunner(t, Options{})
	for _, line := range []string{"sleep 99 & echo $!", "setsid sleep 99 >/dev/null 2>&1 & echo $!"} {
		result := run(t, r, line)
		if result.EndedBy != Exit || len(result.Leftover) != 1 || !result.Job.Running() || !slices.Contains(r.Jobs(), result.Job) {
			t.Fatalf("%s: ended by %s and left %q", line, result.EndedBy, result.Leftover)
		}
		stop(result.Job)
		assertGone(t, result.Stdout.String())
	}
}

func TestALeftoverIsHeardAndEndsByItself(t *testing.T) {
	r, gate := newRunner(t, Options{}), t.TempDir()+"/gate"
	j := run(t, r, "(until [ -e "+gate+" ]; do sleep 0.02; done; echo late) & echo early; exit 3").Job
	run(t, r, "touch "+gate)
	<-j.Done()
	if page := j.Page(j.Cursor(), 100); page.Text != "late\n" {
		t.Errorf("the unread output is %q", page.Text)
	}
	if result, _ := j.Result(); result.ExitCode != 3 {
		t.Errorf("the exit code is %d", result.ExitCode)
	}
}

// runUntraced runs a command that leaves a process with no sign of its origin,
// and prints its pid. Holding the runner's lock keeps any snapshot from seeing
// that process while its parent still lives.
func runUntraced(t *testing.T, r *Runner) Result {
	t.Helper()
	dir, results := t.TempDir(), make(chan Result)
	go func() {
		const line = `until [ -e go ]; do sleep 0.01; done
			env -i setsid sh -c 'sleep 99 >/dev/null 2>&1 & echo $! >pid' >/dev/null 2>&1
			until [ "$(cat /proc/$(cat pid)/comm)" = sleep ]; do sleep 0.01; done; cat pid; touch done`
		result, err := r.Run(t.Context(), Command{Script: line, Dir: dir})
		if err != nil {
			t.Error(err)
		}
		results <- result
	}()
	until(t, "the command runs", func() bool { return len(r.Running()) == 1 })
	func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if err := os.WriteFile(dir+"/go", nil, 0o600); err != nil {
			t.Fatal(err)
		}
		until(t, "the process is an orphan", func() bool { return syscall.Access(dir+"/done", 0) == nil })
	}()
	return <-results
}

func TestAnOrphanWithNoTraceIsStillAJob(t *testing.T) {
	r := newRunner(t, Options{})
	result := runUntraced(t, r)
	untraced := r.Untraced(result.Job.Started)
	if len(untraced) != 1 || !slices.Equal(r.Jobs(), untraced) {
		t.Fatalf("of %d jobs, %d are untraced", len(r.Jobs()), len(untraced))
	}
	stop(untraced[0])
	assertGone(t, result.Stdout.String())
}

func TestOrphansAreReapedWhileTheirCommandRuns(t *testing.T) {
	j := background(t, newRunner(t, Options{}), Command{Script: `echo $(true & echo $!); sleep 999`})
	until(t, "the orphan's pid is printed", printed(j, "\n"))
	pid := strings.TrimSpace(j.Page(0, 100).Text)
	until(t, "the orphan is reaped", func() bool { return syscall.Access("/proc/"+pid, 0) != nil })
	if !j.Running() {
		t.Error("the command has ended")
	}
}

func TestATerminalTakesInputAndLosesNoOutput(t *testing.T) {
	script := `[ -t 0 ] && [ -t 2 ] && stty size </dev/tty; cat >/dev/null; seq 5000`
	result, err := newRunner(t, Options{}).Run(t.Context(), Command{Script: script, Streams: Terminal, Wait: time.Minute})
	if err != nil || !result.Job.WaitsForInput() {
		t.Fatalf("got %+v: %v", result, err)
	}
	if err := result.Job.Send(Input{Text: "typed\n", Close: true}); err != nil {
		t.Fatal(err)
	}
	<-result.Job.Done()
	if out := result.Job.ReadNew(1 << 20).Start; !strings.HasPrefix(out, "40 120\ntyped\n1\n2\n") || strings.Count(out, "\n") != 5002 {
		t.Errorf("got %d lines of %.100q", strings.Count(out, "\n"), out)
	}
}

func TestTheAgentsOtherChildrenAreLeftAlone(t *testing.T) {
	r := newRunner(t, Options{})
	other := exec.CommandContext(t.Context(), "sh", "-c", "exit 7")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	waitID(other.Process.Pid, syscall.WEXITED)
	r.processes(0)
	if err := other.Wait(); other.ProcessState == nil || other.ProcessState.ExitCode() != 7 {
		t.Errorf("os/exec got %v", err)
	}
}

func TestACommandIsEndedAtTheProcessCap(t *testing.T) {
	result := run(t, newRunner(t, Options{PidsLimit: 20}), "for i in $(seq 20); do sleep 99 & echo $!; done; wait")
	if result.EndedBy != ProcessLimit || !strings.Contains(result.Advice, "10 processes") {
		t.Errorf("ended by %s: %s", result.EndedBy, result.Advice)
	}
	assertGone(t, result.Stdout.String())
}

func TestTheCapAndAStopWorkWhileASnapshotIsStuck(t *testing.T) {
	r := newRunner(t, Options{PidsLimit: 20})
	for want, script := range map[EndReason]string{ProcessLimit: "read; for i in $(seq 20); do sleep 999 & done; wait", Cancelled: "sleep 999"} {
		j := background(t, r, Command{Script: script})
		func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if err := j.Send(Input{Text: "\n"}); err != nil {
				t.Fatal(err)
			}
			if want == Cancelled {
				j.Stop()
			}
			until(t, "the shell has been killed", func() bool { return waitID(j.tree.leader, syscall.WEXITED|syscall.WNOHANG) })
		}()
		if result := stop(j); result.EndedBy != want {
			t.Errorf("%s: ended by %s", script, result.EndedBy)
		}
	}
}

func TestInputArrivesInOrderAndThenEnds(t *testing.T) {
	j := background(t, newRunner(t, Options{}), Command{Script: "cat; echo end", Stdin: "one\n"})
	if err := errors.Join(j.Send(Input{Text: "two\n"}), j.Send(Input{Text: "three\n", Close: true})); err != nil {
		t.Fatal(err)
	}
	<-j.Done()
	if got := j.Page(0, 100).Text; got != "one\ntwo\nthree\nend\n" {
		t.Errorf("got %q", got)
	}
	if err := j.Send(Input{Text: "four\n"}); fault.CodeOf(err) != InputClosed {
		t.Errorf("writing after the end: %v", err)
	}
}

func TestInputThatNobodyReadsBlocksNothing(t *testing.T) {
	r, much := newRunner(t, Options{}), strings.Repeat("x", 4<<20)
	if result, err := r.Run(t.Context(), Command{Script: "true", Stdin: much}); err != nil || result.ExitCode != 0 {
		t.Errorf("exit code %d, %v", result.ExitCode, err)
	}
	if err := background(t, r, Command{Script: "sleep 99"}).Send(Input{Text: much}); fault.CodeOf(err) != InputFull {
		t.Errorf("got %v", err)
	}
}

func TestJobsAreBoundedInNumber(t *testing.T) {
	r := newRunner(t, Options{})
	first := background(t, r, Command{Script: "true"})
	<-first.Done()
	for range MaxBackground {
		background(t, r, Command{Script: "exec cat"})
	}
	if _, err := r.Run(t.Context(), Command{Background: true, Script: "true"}); fault.CodeOf(err) != TooManyJobs {
		t.Errorf("one job too many: %v", err)
	}
	for _, j := range r.Jobs() {
		stop(j)
	}
	if _, err := r.Job(first.ID); fault.CodeOf(err) != fault.NotFound || len(r.Jobs()) != KeptJobs {
		t.Errorf("%d jobs are kept; the oldest gives %v", len(r.Jobs()), err)
	}
}

func TestObserversFollowEveryProcessWithNoGap(t *testing.T) {
	for name, c := range map[string]struct {
		script, program string
		want            []string
	}{
		"a command":            {script: "true", want: []string{"start 1", "ended 1"}},
		"its leftover":         {script: "sleep 99 &", want: []string{"start 1", "detached 1", "stop", "ended 1"}},
		"a program":            {program: "true"},
		"a program's leftover": {program: "sleep 99 &", want: []string{"start 1", "detached 1", "stop", "ended 1"}},
		"an untraced process":  {want: []string{"start 1", "start 2", "ended 1", "stop", "ended 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRunner(t, Options{})
			var mu sync.Mutex
			var events []string
			note := func(event string) {
				mu.Lock()
				defer mu.Unlock()
				events = append(events, event)
			}
			r.Observe(func(_ context.Context, start Start) Listener {
				serial := strconv.Itoa(start.Job.serial)
				note("start " + serial)
				return func(event Event) []string {
					if event.Kind == Ended {
						note("ended " + serial)
					} else if start.Job.announced == nil {
						note("detached " + serial)
					}
					return nil
				}
			})
			if c.script != "" {
				run(t, r, c.script)
			} else if c.program == "" {
				runUntraced(t, r)
			} else if _, err := r.Run(t.Context(), Command{Args: []string{"sh", "-c", c.program}}); err != nil {
				t.Fatal(err)
			}
			for _, j := range r.Running() {
				note("stop")
				stop(j)
			}
			if !slices.Equal(events, c.want) {
				t.Errorf("the events are %q, want %q", events, c.want)
			}
		})
	}
}

func TestAProfileThatReplacesItsShellStillGivesAnEnvironment(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SHELL", "/bin/sh")
	if err := os.WriteFile(home+"/.profile", []byte("export FROM=profile\ncase $- in *i*) exec true;; esac\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	r := newRunner(t, Options{Login: true})
	if got := r.Getenv(t.Context(), "FROM"); got != "profile" {
		t.Errorf("FROM is %q: %s", got, r.LoginTrouble(t.Context()))
	}
}
