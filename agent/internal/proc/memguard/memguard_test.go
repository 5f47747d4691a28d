package memguard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/agent/internal/proc/resources/resourcestest"
	"bulkhead/internal/fault"
)

const mib = resourcestest.MiB

// bench is a guard on a fixture 512 MiB container. The test is its loop, and
// its signals go to a list.
type bench struct {
	*Guard
	t       *testing.T
	root    string
	round   *round
	signals []string
	events  []Action
}

// Fixture pids are above the kernel's highest, so that no slip can reach a real process.
const basePID = 1 << 23

func newBench(t *testing.T, options Options) *bench {
	b := &bench{t: t}
	options.Meter, b.root = resourcestest.V2("/").With(resourcestest.Cgroup("/", 512, 10, 0, 0)).Open(t)
	options.Observe = func(e Event) { b.events = append(b.events, e.Action) }
	options.Names = fault.Names{resources.Budget: "--memory-budget", PacingOffArgument: "pace: false"}
	b.Guard = New(options)
	b.proc, b.patience = procfs.FS(filepath.Join(b.root, "proc")), 100*time.Millisecond
	b.signal = func(id procfs.ID, sig syscall.Signal) error {
		_, err := b.proc.Reread(id)
		if err == nil {
			b.signals = append(b.signals, fmt.Sprint(sig, " ", id.PID-basePID))
		}
		return err
	}
	b.tie = func(int) (*tether, error) { return tie(0) }
	b.start.Do(func() {})
	b.round = &round{guard: b.Guard, sampler: newSampler(b.proc, registry{}), cpus: 2}
	t.Cleanup(b.Close)
	return b
}

func (b *bench) use(used int64) {
	resourcestest.Cgroup("/", 512, used, 0, 0).Write(b.t, b.root)
}

// process writes a running process. Its start time is what tells it from an
// earlier owner of its pid.
func (b *bench) process(pid, parent, start int, name string, size int64) {
	dir := fmt.Sprint("proc/", basePID+pid)
	resourcestest.Files{
		dir + "/stat":   fmt.Sprintf("%d (%s) R %d 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d 0 %d 0\n", basePID+pid, name, basePID+parent, start, size*256),
		dir + "/status": fmt.Sprintf("Name:\t%s\nRssAnon:\t%d kB\nRssFile:\t9000 kB\nRssShmem:\t0 kB\n", name, size<<10),
	}.Write(b.t, b.root)
}

// command watches the process with a pid, and its descendants.
func (b *bench) command(pid int, line string) *Watch {
	head, err := b.proc.Read(basePID + pid)
	if err != nil {
		b.t.Fatal(err)
	}
	return b.Watch(Command{
		Line: line, Pace: true, Processes: func() []procfs.Process { return b.proc.Tree().Family(head) },
		End: func() { b.signals = append(b.signals, "end") },
	})
}

// expect takes one look, and checks what has been signalled since the last.
func (b *bench) expect(want ...string) {
	b.t.Helper()
	b.born = b.born.Add(-time.Second)
	b.round.tick()
	if !slices.Equal(slices.Sorted(slices.Values(b.signals)), slices.Sorted(slices.Values(want))) {
		b.t.Fatalf("signalled %q, want %q", b.signals, want)
	}
	b.signals = nil
}

// crowd starts `make -j3` beside a larger bystander, and sees two workers paused.
func (b *bench) crowd() *Watch {
	b.t.Helper()
	b.process(9, 0, 1, "editor", 200)
	b.process(1, 0, 1, "make", 1)
	for i := range 3 {
		b.process(2+i, 1, 1, "cc1plus", int64(72-i))
	}
	b.use(415)
	w := b.command(1, "make -j3")
	b.expect("stopped (signal) 3", "stopped (signal) 4")
	return w
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %q", want, text)
		}
	}
}

func TestEveryWayOutResumesWhatWasPaused(t *testing.T) {
	for name, leave := range map[string]func(*bench, *Watch){
		"release":  func(_ *bench, w *Watch) { w.Release() },
		"finish":   func(_ *bench, w *Watch) { w.Finish(Exit{}) },
		"new room": func(b *bench, _ *Watch) { b.use(100) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, Options{Pace: true})
			w := b.crowd()
			leave(b, w)
			b.expect("continued 3", "continued 4")
			b.expect()
			if want := []Action{Paused, Paused, Resumed, Resumed}; !slices.Equal(b.events, want) || w.Report().Paused == 0 {
				t.Errorf("events %v, report %+v", b.events, w.Report())
			}
		})
	}
}

func TestPacingGoesOnAfterAReprieve(t *testing.T) {
	b := newBench(t, Options{Pace: true})
	w := b.crowd()
	w.Reprieve(time.Hour)
	b.expect("continued 3", "continued 4")
	b.expect()
	b.born = b.born.Add(-time.Hour)
	for i := range 3 {
		b.process(2+i, 1, 1, "cc1plus", int64(76-i))
	}
	b.expect("stopped (signal) 3", "stopped (signal) 4")
}

func TestAStrangerWithAReusedPIDIsNeverSignalled(t *testing.T) {
	b := newBench(t, Options{Pace: true})
	w := b.crowd()
	b.process(3, 0, 2, "stranger", 71)
	w.Release()
	b.expect("continued 4")
}

func TestNothingIsPausedThatCouldNotBeTethered(t *testing.T) {
	b := newBench(t, Options{Pace: true})
	b.tie = func(int) (*tether, error) { return nil, syscall.EMFILE }
	b.process(1, 0, 1, "make", 1)
	b.process(2, 1, 1, "cc1plus", 200)
	b.process(3, 1, 1, "cc1plus", 200)
	b.use(420)
	b.command(1, "make")
	b.expect()
}

func TestATetherSignalsWhenDroppedAndNotWhenUntied(t *testing.T) {
	sleeper := exec.CommandContext(t.Context(), "sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sleeper.Wait() })
	g := New(Options{})
	p, err := g.proc.Read(sleeper.Process.Pid)
	if err = errors.Join(err, g.signal(p.ID, syscall.SIGSTOP), g.awaitStopped(p.ID, true)); err != nil {
		t.Fatal(err)
	}
	// A signal that continues a process does so before the call that sends it returns.
	stoppedAfter := func(letGo func(*tether)) bool {
		tether, err := tie(p.PID)
		if err != nil {
			t.Fatal(err)
		}
		letGo(tether)
		now, err := g.proc.Reread(p.ID)
		if err != nil || now.Ended() {
			t.Fatalf("it did not survive: %v", err)
		}
		return now.State == procfs.Stopped
	}
	if untied, dropped := stoppedAfter((*tether).untie), stoppedAfter((*tether).drop); !untied || dropped {
		t.Errorf("still stopped: %t when untied, %t when dropped", untied, dropped)
	}
}

func TestPacingOffPausesNothing(t *testing.T) {
	b := newBench(t, Options{})
	b.process(1, 0, 1, "make", 1)
	b.process(2, 1, 1, "cc1plus", 200)
	b.process(3, 1, 1, "cc1plus", 200)
	b.use(420)
	b.command(1, "make")
	b.expect()
}

func TestAPausedCommandThatFailsIsOfferedPaceFalse(t *testing.T) {
	b := newBench(t, Options{Pace: true})
	contains(t, b.crowd().Finish(Exit{Code: 124}).Advice, "paused for", "pace: false")
}

func TestAdviceCountsTheWorkersThatWaitedAndNotOnlyThoseAtThePeak(t *testing.T) {
	r := record{line: "make -j8", paused: time.Second}
	for _, sizes := range [][]int64{slices.Repeat([]int64{16}, 8), {130, 130, 120}} {
		var c policy.Command
		for _, size := range sizes {
			c.Processes = append(c.Processes, policy.Process{Size: size * mib})
		}
		r.note(c, resources.Memory{Limit: 512 * mib, Used: total(c)}, false)
	}
	contains(t, r.advice(nil), "make -j3")
}

func TestARunawayIsEndedAndExplained(t *testing.T) {
	b := newBench(t, Options{Pace: true})
	b.process(9, 0, 1, "editor", 200)
	b.process(1, 0, 1, "sh", 1)
	b.process(2, 1, 1, "node", 100)
	b.use(310)
	w := b.command(1, "npm run build")
	b.expect()
	b.process(2, 1, 1, "node", 298)
	b.use(508)
	b.expect("killed 1", "killed 2", "end")

	report := w.Finish(Exit{Code: 137})
	if report.EndedBy != ByGuard || report.Peak != 299*mib || !slices.Equal(b.events, []Action{Ended}) {
		t.Errorf("report %+v, events %v", report, b.events)
	}
	contains(t, report.Advice, "512.0 MiB limit of the container", "peak was 299.0 MiB", `"node" (pid`, "Other processes held 209.0 MiB", "--max-old-space-size=192")
}

func TestGitIsAskedToEndAndThenEndedAnyway(t *testing.T) {
	b := newBench(t, Options{})
	b.process(1, 0, 1, "git", 1)
	b.process(2, 1, 1, "eslint", 100)
	b.use(110)
	b.command(1, "git commit")
	b.expect()
	b.process(2, 1, 1, "eslint", 498)
	b.use(508)
	b.expect("terminated 1", "killed 2", "end")
}

func TestABudgetCountsAllCommandsTogetherAndForksOnce(t *testing.T) {
	b := newBench(t, Options{Budget: 200 * mib})
	b.process(1, 0, 1, "python", 120)
	for _, pid := range []int{2, 3} {
		b.process(pid, 1, 1, "python", 120)
		resourcestest.Files{fmt.Sprint("proc/", basePID+pid, "/smaps_rollup"): "Rss: 1 kB\nPrivate_Dirty:   5120 kB\n"}.Write(t, b.root)
	}
	b.command(1, "python pool.py")
	b.expect()
	b.expect()
	if used := b.Memory().Used; used != 130*mib {
		t.Errorf("%d MiB of the budget is used", used/mib)
	}
	b.process(5, 0, 1, "hog", 69)
	w := b.command(5, "hog")
	b.expect("killed 5", "end")
	contains(t, w.Finish(Exit{Code: 137}).Advice, "200.0 MiB limit of --memory-budget")
}

func TestAKernelKillIsBlamedOnlyOnItsVictim(t *testing.T) {
	b := newBench(t, Options{})
	b.process(1, 0, 1, "big", 300)
	b.process(2, 0, 1, "small", 50)
	b.process(3, 0, 1, "tiny", 1)
	big, small, tiny, timedOut := b.command(1, "make"), b.command(2, "test"), b.command(3, "x"), b.command(3, "y")
	b.expect()
	if got := b.command(3, "kill -9 $$").Finish(Exit{Code: 137}); got.EndedBy != "" {
		t.Errorf("with no kernel kill: %+v", got)
	}
	resourcestest.Files{"sys/fs/cgroup/memory.events": "oom_kill 1\n"}.Write(t, b.root)
	got := []Ender{
		big.Finish(Exit{Code: 2}).EndedBy, small.Finish(Exit{Code: 1}).EndedBy,
		tiny.Finish(Exit{Code: 137}).EndedBy, timedOut.Finish(Exit{Code: 137, Killed: true}).EndedBy,
	}
	if want := []Ender{ByKernel, "", ByKernel, ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWarningCountsShmemAndNotCache(t *testing.T) {
	for _, c := range []struct {
		current, cache, shared int64
		want                   string
	}{{990, 880, 0, ""}, {900, 0, 900, "/dev/shm"}, {900, 0, 0, "100.0 MiB free under the 1000.0 MiB limit"}} {
		meter, _ := resourcestest.V2("/").With(resourcestest.Cgroup("/", 1000, c.current, c.cache, c.shared)).Open(t)
		if got := New(Options{Meter: meter}).Warning(); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestAdmitWaitsForRoomAndThenNamesTheHolder(t *testing.T) {
	b := newBench(t, Options{})
	b.process(9, 0, 1, "editor", 490)
	b.use(500)
	err := b.Admit(t.Context(), "make")
	if fault.CodeOf(err) != LowMemory || !slices.Equal(b.events, []Action{Delayed, Refused}) {
		t.Fatalf("got %v, events %v", err, b.events)
	}
	contains(t, err.Error(), `"editor"`, "490.0 MiB")

	if err := b.Admit(t.Context(), "cd /dev/shm && /bin/rm big"); err != nil {
		t.Errorf("the way out was refused: %v", err)
	}
	b.patience = time.Hour
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := b.Admit(cancelled, "make"); fault.CodeOf(err) != fault.Cancelled {
		t.Errorf("when cancelled: %v", err)
	}
	b.options.Observe = func(Event) { b.use(100) }
	if err := b.Admit(t.Context(), "make"); err != nil {
		t.Errorf("after room was made: %v", err)
	}
}

func TestAdviceFitsTheToolThatRan(t *testing.T) {
	for line, want := range map[string]string{
		"make -j8":                        "make -j3",
		"cd x && /usr/bin/go build ./...": "go -p 3",
		"make test && npx jest":           "--maxWorkers=3",
		"cargo test":                      "cargo -j 3",
		"python -m pytest -n auto":        "pytest -n 3",
		"./gopher.sh":                     "room for 3 at a time",
	} {
		b := newBench(t, Options{})
		b.use(500)
		r := record{line: line, endedBy: ByGuard, memory: b.Memory(), size: 480 * mib, workers: 8, biggest: Holder{Size: 120 * mib}}
		contains(t, r.advice(nil), want)
	}
}

func TestChecksTryPausingAndExplainGroupKills(t *testing.T) {
	meter, _ := resourcestest.V2("/").With(resourcestest.Cgroup("/", 512, 10, 0, 0), resourcestest.Files{"sys/fs/cgroup/memory.oom.group": "1\n"}).Open(t)
	for _, check := range New(Options{Meter: meter, Pace: true}).Checks() {
		if grouped := strings.Contains(check.Detail, "memory.oom.group"); check.Holds == grouped || grouped != (check.Name == "kernel backstop") {
			t.Errorf("%+v", check)
		}
	}
}

func TestTheRegistryHoldsOnlyLivePeers(t *testing.T) {
	r := join(filepath.Join(t.TempDir(), "guards"), procfs.System)
	parent, err := procfs.System.Read(os.Getppid())
	if err != nil {
		t.Fatal(err)
	}
	dead, foreign := procfs.ID{PID: parent.PID, Start: parent.Start + 1}, r
	foreign.namespace++
	resourcestest.Files{r.entry(parent.ID): "", r.entry(dead): "", foreign.entry(dead): ""}.Write(t, "/")
	if peers := r.peers(); len(peers) != 1 || peers[0].ID != parent.ID {
		t.Errorf("peers are %+v", peers)
	}
	r.leave()
	if left, _ := os.ReadDir(r.dir); len(left) != 2 {
		t.Errorf("want the parent's entry and the other container's, got %v", left)
	}
}

func BenchmarkWarningWithRoom(b *testing.B) {
	meter, err := resources.Open(resources.System)
	if err != nil {
		b.Fatal(err)
	}
	defer meter.Close()
	g := New(Options{Meter: meter})
	for b.Loop() {
		g.Warning()
	}
}
