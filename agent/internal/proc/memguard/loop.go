package memguard

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
)

// run is the guard's goroutine. It reads total memory use often, which is cheap, and samples
// the processes only when that figure has changed or the last sample is old.
func (g *Guard) run() {
	requestShortTimeSlice()
	registry := joinRegistry(g.options.Registry, g.proc)
	defer registry.leave()
	l := &loopState{guard: g, sampler: newSampler(g.proc, registry), cpus: int(g.options.Meter.CPUQuota() + 0.5)}
	for {
		select {
		case <-g.quit:
			return
		case <-g.wake:
		}
		var stability policy.Stability
		for memory, active := g.Memory(), true; active; {
			if !g.sleep(policy.Interval(memory, stability.Observe(memory, g.uptime()))) {
				return
			}
			memory, active = l.tick()
		}
	}
}

// sleep waits for d, and returns false if the guard was closed. Short waits use nanosleep,
// because a Go timer must first wake another thread to wake this one.
func (g *Guard) sleep(d time.Duration) bool {
	if d > 20*time.Millisecond {
		select {
		case <-g.quit:
		case <-time.After(d):
		}
	} else {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) // Waking early is harmless.
	}
	select {
	case <-g.quit:
		return false
	default:
		return true
	}
}

// loopState is the state that belongs to the guard's goroutine.
type loopState struct {
	guard   *Guard
	sampler *sampler
	history policy.History
	cpus    int

	sampledAt  time.Duration
	lastMemory resources.Memory
	contended  bool
}

// tick reads memory use and, if a sample is due, takes one and applies the policy's decision.
// It returns the reading, and whether any command is running.
func (l *loopState) tick() (resources.Memory, bool) {
	g := l.guard
	g.mu.Lock()
	watches := slices.Clone(g.watches)
	g.mu.Unlock()
	if len(watches) == 0 {
		g.commandBytes.Store(0)
		_, l.history = policy.Decide(l.history, policy.Sample{At: g.uptime(), Memory: l.lastMemory})
		l.contended = false
		return l.lastMemory, false
	}

	memory := g.Memory()
	urgent := memory.Headroom() < policy.MarginsFor(memory).Reserve
	// Use of the budget is the sum of the processes' sizes, so with a budget every tick takes
	// a sample.
	if g.options.Budget == 0 && !policy.SampleDue(memory, l.lastMemory, g.uptime()-l.sampledAt, l.contended) {
		return memory, true
	}
	sample := policy.Sample{CPUs: max(1, l.cpus), Commands: l.sampler.sample(watches, g.uptime(), l.contended || urgent)}
	g.commandBytes.Store(totalSize(sample.Commands...))
	// Memory is read again after the processes, so that the decision uses the newest figure.
	sample.Memory, sample.At = g.Memory(), g.uptime()
	if urgent {
		l.sampler.markTmpfsWriters(sample)
	}
	g.annotate(sample)

	var decision policy.Decision
	decision, l.history = policy.Decide(l.history, sample)
	g.apply(decision, sample, &l.history, l.sampler.tmpfsWrites)
	l.sampledAt, l.lastMemory = sample.At, sample.Memory
	l.contended = decision.Contended || len(decision.Pause) > 0
	return sample.Memory, true
}

func totalSize(commands ...policy.Command) int64 {
	var size int64
	for _, c := range commands {
		for _, p := range c.Processes {
			size += p.Size
		}
	}
	return size
}
