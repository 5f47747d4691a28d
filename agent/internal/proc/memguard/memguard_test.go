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

	"bulkhead/agent/internal/fs/lockfile"
	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/agent/internal/proc/resources/resourcestest"
	"bulkhead/internal/fault"
)

func TestEveryWayOutResumesWhatWasPaused(t *testing.T) {
	for name, leave := range map[string]func(*fixture, *Watch){
		"release":  func(_ *fixture, w *Watch) { w.StopPacing() },
		"finish":   func(_ *fixture, w *Watch) { w.Finish(Exit{}) },
		"new room": func(f *fixture, _ *Watch) { f.setUsed(100) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Options{Pace: true})
			w := f.startPacedBuild()
			leave(f, w)
			f.expect("continued 3", "continued 4")
			f.expect()
			if want := []Action{Paused, Paused, Resumed, Resumed}; !slices.Equal(f.events, want) || w.Report().Paused == 0 {
				t.Errorf("events %v, report %+v", f.events, w.Report())
			}
		})
	}
}

func TestPacingResumesAfterItWasSuspended(t *testing.T) {
	f := newFixture(t, Options{Pace: true})
	w := f.startPacedBuild()
	w.SuspendPacing(time.Hour)
	f.expect("continued 3", "continued 4")
	f.expect()
	f.started = f.started.Add(-time.Hour)
	for i := range 3 {
		f.process(2+i, 1, 1, "cc1plus", int64(76-i))
	}
	f.expect("stopped (signal) 3", "stopped (signal) 4")
}

func TestAStrangerWithAReusedPIDIsNeverSignalled(t *testing.T) {
	f := newFixture(t, Options{Pace: true})
	w := f.startPacedBuild()
	f.process(3, 0, 2, "stranger", 71)
	w.StopPacing()
	f.expect("continued 4")
}

func TestNothingIsPausedIfPacingIsOffOrTheKernelCouldNotResumeIt(t *testing.T) {
	off, noPipes := newFixture(t, Options{}), newFixture(t, Options{Pace: true})
	noPipes.armResume = func(int) (*resumeOnExit, error) { return nil, syscall.EMFILE }
	for _, f := range []*fixture{off, noPipes} {
		f.process(1, 0, 1, "make", 1)
		f.process(2, 1, 1, "cc1plus", 200)
		f.process(3, 1, 1, "cc1plus", 200)
		f.setUsed(420)
		f.command(1, "make")
		f.expect()
	}
}

func TestResumeOnExitSignalsWhenClosedAndNotWhenDisarmed(t *testing.T) {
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
	stoppedAfter := func(letGo func(*resumeOnExit)) bool {
		onExit, err := armResumeOnExit(p.PID)
		if err != nil {
			t.Fatal(err)
		}
		letGo(onExit)
		now, err := g.proc.Reread(p.ID)
		if err != nil || now.Ended() {
			t.Fatalf("it did not survive: %v", err)
		}
		return now.State == procfs.Stopped
	}
	if disarmed, closed := stoppedAfter((*resumeOnExit).disarm), stoppedAfter((*resumeOnExit).close); !disarmed || closed {
		t.Errorf("still stopped: %t when disarmed, %t when closed", disarmed, closed)
	}
}

func TestAPausedCommandThatFailsIsOfferedPaceFalse(t *testing.T) {
	f := newFixture(t, Options{Pace: true})
	contains(t, f.startPacedBuild().Finish(Exit{Code: 124}).Advice, "paused for", "pace: false")
}

func TestAdviceCountsTheWorkersThatWaitedAndNotOnlyThoseAtThePeak(t *testing.T) {
	r := usageRecord{line: "make -j8", paused: time.Second}
	for _, sizes := range [][]int64{slices.Repeat([]int64{16}, 8), {130, 130, 120}} {
		var c policy.Command
		for _, size := range sizes {
			c.Processes = append(c.Processes, policy.Process{Size: size * mib})
		}
		r.addSample(c, resources.Memory{Limit: 512 * mib, Used: totalSize(c)}, false)
	}
	contains(t, r.advice(nil), "make -j3")
}

func TestARunawayIsEndedAndExplained(t *testing.T) {
	f := newFixture(t, Options{Pace: true})
	f.process(9, 0, 1, "editor", 200)
	f.process(1, 0, 1, "sh", 1)
	f.process(2, 1, 1, "node", 100)
	f.setUsed(310)
	w := f.command(1, "npm run build")
	f.expect()
	f.process(2, 1, 1, "node", 298)
	f.setUsed(508)
	f.expect("killed 1", "killed 2", "end")

	report := w.Finish(Exit{Code: 137})
	if report.EndedBy != ByGuard || report.Peak != 299*mib || !slices.Equal(f.events, []Action{Ended}) {
		t.Errorf("report %+v, events %v", report, f.events)
	}
	contains(t, report.Advice, "512.0 MiB limit of the container", "peak was 299.0 MiB", `"node" (pid`, "Other processes held 209.0 MiB", "--max-old-space-size=192")
}

func TestAnIdleCommandThatIsStoppedToMakeRoomIsNotBlamed(t *testing.T) {
	for outsider, cause := range map[int64]string{150: `the largest were "editor"`, 0: "outside all commands"} {
		f := newFixture(t, Options{Pace: true, Needs: Needs(t.TempDir())})
		f.process(9, 0, 1, "editor", outsider)
		f.process(1, 0, 1, "node", 300)
		stat := filepath.Join(f.root, "proc", fmt.Sprint(basePID+1), "stat")
		running, _ := os.ReadFile(stat)
		resourcestest.Files{"stat": strings.Replace(string(running), ") R ", ") S ", 1)}.Write(t, filepath.Dir(stat))
		w := f.command(1, "node server.js")
		for used := int64(480); used <= 504; used += 2 {
			f.setUsed(used)
			f.expect()
		}
		f.setUsed(507)
		f.expect("killed 1", "end")
		contains(t, w.Finish(Exit{Code: 137}).Advice, "It was not the cause", cause)
		if need := f.options.Needs.load("node server.js").Need; need != (policy.Need{}) {
			t.Errorf("its next run would start with %+v", need)
		}
	}
}

func TestGitIsAskedToEndAndThenEndedAnyway(t *testing.T) {
	f := newFixture(t, Options{})
	f.process(1, 0, 1, "git", 1)
	f.process(2, 1, 1, "eslint", 100)
	f.setUsed(110)
	f.command(1, "git commit")
	f.expect()
	f.process(2, 1, 1, "eslint", 498)
	f.setUsed(508)
	f.expect("terminated 1", "killed 2", "end")
}

func TestABudgetCountsAllCommandsTogetherAndForksOnce(t *testing.T) {
	f := newFixture(t, Options{Budget: 200 * mib})
	f.process(1, 0, 1, "python", 120)
	for _, pid := range []int{2, 3} {
		f.process(pid, 1, 1, "python", 120)
		resourcestest.Files{fmt.Sprint("proc/", basePID+pid, "/smaps_rollup"): "Rss: 1 kB\nPrivate_Dirty:   5120 kB\n"}.Write(t, f.root)
	}
	f.command(1, "python pool.py")
	f.expect()
	f.expect()
	if used := f.Memory().Used; used != 130*mib {
		t.Errorf("%d MiB of the budget is used", used/mib)
	}
	f.process(5, 0, 1, "hog", 69)
	w := f.command(5, "hog")
	f.expect("killed 5", "end")
	contains(t, w.Finish(Exit{Code: 137}).Advice, "200.0 MiB limit of --memory-budget")
}

func TestAKernelKillIsBlamedOnlyOnItsVictim(t *testing.T) {
	f := newFixture(t, Options{})
	f.process(1, 0, 1, "big", 300)
	f.process(2, 0, 1, "small", 50)
	f.process(3, 0, 1, "tiny", 1)
	big, small, tiny, timedOut := f.command(1, "make"), f.command(2, "test"), f.command(3, "x"), f.command(3, "y")
	f.expect()
	if got := f.command(3, "kill -9 $$").Finish(Exit{Code: 137}); got.EndedBy != "" {
		t.Errorf("with no kernel kill: %+v", got)
	}
	resourcestest.Files{"sys/fs/cgroup/memory.events": "oom_kill 1\n"}.Write(t, f.root)
	got := []Killer{
		big.Finish(Exit{Code: 2}).EndedBy, small.Finish(Exit{Code: 1}).EndedBy,
		tiny.Finish(Exit{Code: 137}).EndedBy, timedOut.Finish(Exit{Code: 137, Killed: true}).EndedBy,
	}
	if want := []Killer{ByKernel, "", ByKernel, ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACommandThatOutlivesAKernelKillIsNotBlamedForIt(t *testing.T) {
	f := newFixture(t, Options{})
	f.process(1, 0, 1, "big", 300)
	big := f.command(1, "make")
	f.expect()
	resourcestest.Files{"sys/fs/cgroup/memory.events": "oom_kill 1\n"}.Write(t, f.root)
	for range 4 {
		f.expect()
	}
	if got := big.Finish(Exit{Code: 2}); got.EndedBy != "" || got.Advice != "" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatAPacedRunShowedOutlastsTheGuard(t *testing.T) {
	needs := Needs(t.TempDir())
	f := newFixture(t, Options{Pace: true, Needs: needs})
	w := f.startPacedBuild()
	w.command.Sizing = f.Size(SizeRequest{Line: "make -j3", Pace: true})
	f.process(2, 0, 2, "another", 1) // The first worker has exited.
	f.started = f.started.Add(-time.Second)
	f.state.tick()
	w.Finish(Exit{})
	got := newFixture(t, Options{Pace: true, Needs: needs}).Size(SizeRequest{Line: "make -j3", Pace: true}).known.Estimates
	if len(got) != 1 || got[0].Name != "cc1plus" || got[0].Largest != 72*mib {
		t.Errorf("the next guard knows %+v", got)
	}
}

func TestWarningCountsShmemAndNotCache(t *testing.T) {
	for _, c := range []struct {
		current, cache, shared int64
		want                   string
	}{{990, 880, 0, ""}, {900, 0, 900, "/dev/shm"}, {900, 0, 0, "100.0 MiB free under the 1000.0 MiB limit"}} {
		meter, _ := resourcestest.V2("/").With(resourcestest.Cgroup("/", 1000, c.current, c.cache, c.shared)).Open(t)
		if got := New(Options{Meter: meter}).Warning(nil); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestAdmitWaitsForRoomAndThenNamesTheHolder(t *testing.T) {
	f := newFixture(t, Options{})
	f.process(9, 0, 1, "editor", 490)
	f.setUsed(500)
	err := f.Admit(t.Context(), "make")
	if fault.CodeOf(err) != LowMemory || !slices.Equal(f.events, []Action{Delayed, Refused}) {
		t.Fatalf("got %v, events %v", err, f.events)
	}
	contains(t, err.Error(), `"editor"`, "490.0 MiB")

	if err := f.Admit(t.Context(), "cd /dev/shm && /bin/rm big"); err != nil {
		t.Errorf("the way out was refused: %v", err)
	}
	f.admitTimeout = time.Hour
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := f.Admit(cancelled, "make"); fault.CodeOf(err) != fault.Cancelled {
		t.Errorf("when cancelled: %v", err)
	}
	f.options.Observe = func(Event) { f.setUsed(100) }
	if err := f.Admit(t.Context(), "make"); err != nil {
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
		f := newFixture(t, Options{})
		f.setUsed(500)
		r := usageRecord{line: line, endedBy: ByGuard, memory: f.Memory(), size: 480 * mib, workers: 8, largestEver: ProcessMemory{Size: 120 * mib}}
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
	r := joinRegistry(filepath.Join(t.TempDir(), "guards"), procfs.System)
	parent, err := procfs.System.Read(os.Getppid())
	if err != nil {
		t.Fatal(err)
	}
	dead, foreign := procfs.ID{PID: parent.PID, Start: parent.Start + 1}, r
	foreign.namespace++
	resourcestest.Files{r.entryPath(parent.ID): "", r.entryPath(dead): "", foreign.entryPath(dead): ""}.Write(t, "/")
	liveElsewhere, err := lockfile.Create(foreign.entryPath(parent.ID), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer liveElsewhere.Remove()
	if peers := r.peers(); len(peers) != 1 || peers[0].ID != parent.ID {
		t.Errorf("peers are %+v", peers)
	}
	r.leave()
	left, _ := filepath.Glob(r.dir + "/*")
	if want := []string{r.entryPath(parent.ID), liveElsewhere.Path()}; !slices.Equal(left, want) {
		t.Errorf("the registry holds %q, want %q", left, want)
	}
}

func BenchmarkWarningWithRoom(b *testing.B) {
	meter, err := resources.Open(resources.SystemRoot)
	if err != nil {
		b.Fatal(err)
	}
	defer meter.Close()
	g := New(Options{Meter: meter})
	for b.Loop() {
		g.Warning(nil)
	}
}
