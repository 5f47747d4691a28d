package policy_test

import (
	"slices"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

const (
	mib  = 1 << 20
	step = time.Millisecond
)

// task is a simulated process: it grows to its peak, holds it, and exits.
type task struct {
	name       string
	peak       int64 // MiB
	grow, hold time.Duration
	sleepy     bool // It needs no processor to grow or to hold its peak.
	ownGroup   bool // as under `set -m`
	out, in    uint64
	id         procfs.ID
	spent, cpu time.Duration
	stopped    bool
}

func (k *task) size() int64 {
	return int64(float64(k.peak*mib) * min(1, float64(k.spent)/float64(k.grow)))
}

// build is a simulated command: a parent that runs its tasks some at a time.
type build struct {
	parent        string
	width         int
	startAt       time.Duration
	peer, unpaced bool
	queue         []task

	head     task
	running  []*task
	finished bool
	ended    bool
}

func parallel(n int, k task) *build {
	return &build{parent: "sh", width: n, queue: slices.Repeat([]task{k}, n)}
}

// simulation runs builds against the policy, and checks its promises at every sample.
type simulation struct {
	limit, outside, swap int64 // MiB
	cpus                 int
	killsWholeGroup      bool
	builds               []*build
	history              policy.History

	now       time.Duration
	last      policy.Sample
	contended bool
	spawned   uint64
	overLimit bool // the kernel would have killed
	peak      int64
	pauses    int
}

func (w *simulation) run(t *testing.T) *simulation {
	t.Helper()
	var nextReading time.Duration
	var stability policy.Stability
	for start := w.now; slices.ContainsFunc(w.builds, func(b *build) bool { return !b.finished }); w.now += step {
		if w.now > start+30*time.Minute {
			t.Fatal("the commands never finished")
		}
		w.advance()
		m := w.memory()
		w.peak = max(w.peak, m.Used)
		w.overLimit = w.overLimit || m.Used > (w.limit+w.swap)*mib
		if w.now >= nextReading {
			if policy.SampleDue(m, w.last.Memory, w.now-w.last.At, w.contended) {
				w.decide(t)
			}
			nextReading = w.now + policy.Interval(m, stability.Observe(m, w.now))
		}
	}
	w.decide(t)
	return w
}

// spawn gives out the lowest free pid, so that pids are reused at once.
func (w *simulation) spawn() procfs.ID {
	w.spawned++
	for pid := 2; ; pid++ {
		if !slices.ContainsFunc(w.tasks(), func(k *task) bool { return k.id.PID == pid }) {
			return procfs.ID{PID: pid, Start: w.spawned}
		}
	}
}

func (w *simulation) tasks() (all []*task) {
	for _, b := range w.builds {
		if b.head.id.PID != 0 && !b.finished {
			all = append(append(all, &b.head), b.running...)
		}
	}
	return all
}

func (w *simulation) advance() {
	busy := 0
	for _, b := range w.builds {
		if b.finished || w.now < b.startAt {
			continue
		}
		if b.head.id.PID == 0 {
			b.head = task{name: b.parent, id: w.spawn(), sleepy: true, grow: 1}
		}
		if len(b.running) < b.width && len(b.queue) > 0 && !b.head.stopped {
			k := b.queue[0]
			k.id = w.spawn()
			b.queue, b.running = b.queue[1:], append(b.running, &k)
		}
		for _, k := range b.running {
			if !k.sleepy && !k.stopped {
				busy++
			}
		}
	}
	share := min(step, step*time.Duration(w.cpus)/time.Duration(max(busy, 1)))
	for _, b := range w.builds {
		for _, k := range b.running {
			switch {
			case k.stopped || b.blocked(k):
			case k.sleepy:
				k.spent += step
			default:
				k.spent, k.cpu = k.spent+share, k.cpu+share
			}
		}
		b.running = slices.DeleteFunc(b.running, func(k *task) bool { return k.spent >= k.grow+k.hold })
		b.finished = b.finished || len(b.running)+len(b.queue) == 0
	}
}

func (b *build) blocked(k *task) bool {
	return k.in+k.out != 0 && slices.ContainsFunc(b.running, func(other *task) bool {
		return other.stopped && (k.in != 0 && k.in == other.out || k.out != 0 && k.out == other.in)
	})
}

func (w *simulation) memory() resources.Memory {
	m := resources.Memory{Limit: w.limit * mib, Used: w.outside * mib, KillsWholeGroup: w.killsWholeGroup}
	for _, k := range w.tasks() {
		m.Used += k.size()
	}
	m.Swap = w.swap*mib - max(0, m.Used-m.Limit)
	return m
}

func (w *simulation) sample() policy.Sample {
	s := policy.Sample{At: w.now, Memory: w.memory(), CPUs: w.cpus}
	for i, b := range w.builds {
		if b.finished || b.head.id.PID == 0 {
			continue
		}
		c := policy.Command{ID: i + 1, Line: b.parent, Pace: !b.unpaced, Peer: b.peer}
		for _, k := range append([]*task{&b.head}, b.running...) {
			p := procfs.Process{ID: k.id, Name: k.name, State: procfs.Running, Group: b.head.id.PID, CPU: k.cpu.Truncate(10 * time.Millisecond)}
			if k != &b.head {
				p.Parent = b.head.id.PID
			}
			if k.ownGroup {
				p.Group = k.id.PID
			}
			if k.stopped {
				p.State = procfs.Stopped
			} else if k.sleepy || b.blocked(k) {
				p.State = procfs.Sleeping
			}
			c.Processes = append(c.Processes, policy.Process{Process: p, Size: k.size(), Stdin: k.in, Stdout: k.out, Paused: k.stopped})
		}
		s.Commands = append(s.Commands, c)
	}
	return s
}

func (w *simulation) decide(t *testing.T) {
	t.Helper()
	s := w.sample()
	var d policy.Decision
	d, w.history = policy.Decide(w.history, s)
	w.last, w.contended = s, d.Contended || len(d.Pause) > 0
	if len(d.Pause) > 0 && s.Memory.Used < s.Memory.Limit/4 {
		t.Fatalf("at %v, paused with only %d MiB used", w.now, s.Memory.Used/mib)
	}
	stopped, working := 0, 0
	for _, b := range w.builds {
		for _, k := range append([]*task{&b.head}, b.running...) {
			was := k.stopped
			if k.stopped = slices.Contains(d.Pause, k.id); !k.stopped {
				if k != &b.head {
					working++
				}
				continue
			}
			if b.peer || b.unpaced || k.ownGroup {
				t.Fatalf("at %v, paused %+v of %+v", w.now, k, b)
			}
			if stopped++; !was {
				w.pauses++
			}
		}
	}
	if stopped != len(d.Pause) {
		t.Fatalf("at %v, %v names a process that is not a command's", w.now, d.Pause)
	}
	if stopped > 0 && working == 0 {
		t.Fatalf("at %v, every worker is paused", w.now)
	}
	if d.Kill != 0 {
		b := w.builds[d.Kill-1]
		if b.peer || b.finished {
			t.Fatalf("at %v, ended %+v", w.now, b)
		}
		b.running, b.finished, b.ended = nil, true, true
	}
}
