package memguard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/agent/internal/proc/resources/resourcestest"
	"bulkhead/internal/fault"
)

const mib = resourcestest.MiB

// fixture is a guard on a fake 512 MiB container. The test drives its loop, and its signals
// are recorded in a list.
type fixture struct {
	*Guard
	t       *testing.T
	root    string
	state   *loopState
	signals []string
	events  []Action
}

// Fixture pids are above the kernel's highest, so that a bug cannot signal a real process.
const basePID = 1 << 23

func newFixture(t *testing.T, options Options) *fixture {
	f := &fixture{t: t}
	options.Meter, f.root = resourcestest.V2("/").With(resourcestest.Cgroup("/", 512, 10, 0, 0)).Open(t)
	options.Observe = func(e Event) { f.events = append(f.events, e.Action) }
	options.Names = fault.Names{resources.Budget: "--memory-budget", PacingOffArgument: "pace: false"}
	f.Guard = New(options)
	f.proc, f.admitTimeout = procfs.FS(filepath.Join(f.root, "proc")), 100*time.Millisecond
	f.signal = func(id procfs.ID, sig syscall.Signal) error {
		_, err := f.proc.Reread(id)
		if err == nil {
			f.signals = append(f.signals, fmt.Sprint(sig, " ", id.PID-basePID))
		}
		return err
	}
	f.armResume = func(int) (*resumeOnExit, error) { return armResumeOnExit(0) }
	f.startLoop.Do(func() {})
	f.state = &loopState{guard: f.Guard, sampler: newSampler(f.proc, registry{}), cpus: 2}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) setUsed(used int64) {
	resourcestest.Cgroup("/", 512, used, 0, 0).Write(f.t, f.root)
}

// process writes a running process. Its start time is what tells it from an
// earlier owner of its pid.
func (f *fixture) process(pid, parent, start int, name string, size int64) {
	dir := fmt.Sprint("proc/", basePID+pid)
	resourcestest.Files{
		dir + "/stat":   fmt.Sprintf("%d (%s) R %d 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d 0 %d 0\n", basePID+pid, name, basePID+parent, start, size*256),
		dir + "/status": fmt.Sprintf("Name:\t%s\nRssAnon:\t%d kB\nRssFile:\t9000 kB\nRssShmem:\t0 kB\n", name, size<<10),
	}.Write(f.t, f.root)
}

// command watches the process with a pid, and its descendants.
func (f *fixture) command(pid int, line string) *Watch {
	head, err := f.proc.Read(basePID + pid)
	if err != nil {
		f.t.Fatal(err)
	}
	return f.Watch(Command{
		Line: line, Pace: true, Processes: func() []procfs.Process { return f.proc.Tree().Subtrees(head) },
		End: func() { f.signals = append(f.signals, "end") },
	})
}

// expect runs one tick, and checks what has been signalled since the last call.
func (f *fixture) expect(want ...string) {
	f.t.Helper()
	f.started = f.started.Add(-time.Second)
	f.state.tick()
	if !slices.Equal(slices.Sorted(slices.Values(f.signals)), slices.Sorted(slices.Values(want))) {
		f.t.Fatalf("signalled %q, want %q", f.signals, want)
	}
	f.signals = nil
}

// startPacedBuild starts `make -j3` beside a larger bystander, and sees two workers paused.
func (f *fixture) startPacedBuild() *Watch {
	f.t.Helper()
	f.process(9, 0, 1, "editor", 200)
	f.process(1, 0, 1, "make", 1)
	for i := range 3 {
		f.process(2+i, 1, 1, "cc1plus", int64(72-i))
	}
	f.setUsed(415)
	w := f.command(1, "make -j3")
	f.expect("stopped (signal) 3", "stopped (signal) 4")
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
