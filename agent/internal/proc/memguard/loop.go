package memguard

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
)

// run is the guard's goroutine. It reads the meter often, which is cheap, and
// looks at processes only when the reading has moved or has grown old.
func (g *Guard) run() {
	preferThisThread()
	registry := join(g.options.Registry, g.proc)
	defer registry.leave()
	r := &round{guard: g, sampler: newSampler(g.proc, registry), cpus: int(g.options.Meter.CPUQuota() + 0.5)}
	for {
		select {
		case <-g.quit:
			return
		case <-g.wake:
		}
		var stillness policy.Stillness
		for memory, active := g.Memory(), true; active; {
			if !g.sleep(policy.Interval(memory, stillness.After(memory, g.age()))) {
				return
			}
			memory, active = r.tick()
		}
	}
}

// sleep returns false if the guard was closed. Short sleeps are left to the
// kernel, because a Go timer must first wake another thread to wake this one.
func (g *Guard) sleep(d time.Duration) bool {
	if d > 20*time.Millisecond {
		select {
		case <-g.quit:
		case <-time.After(d):
		}
	} else {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil) // waking early is harmless
	}
	select {
	case <-g.quit:
		return false
	default:
		return true
	}
}

// round is the state that belongs to the guard's goroutine.
type round struct {
	guard   *Guard
	sampler *sampler
	history policy.History
	cpus    int

	lookedAt time.Duration
	looked   resources.Memory
	tense    bool
}

// tick takes one reading, and acts on it. It reports whether any command runs.
func (r *round) tick() (resources.Memory, bool) {
	g := r.guard
	g.mu.Lock()
	watches := slices.Clone(g.watches)
	g.mu.Unlock()
	if len(watches) == 0 {
		g.held.Store(0)
		_, r.history = policy.Decide(r.history, policy.Sample{At: g.age(), Memory: r.looked})
		r.tense = false
		return r.looked, false
	}

	memory := g.Memory()
	urgent := memory.Headroom() < policy.MarginsFor(memory.Limit).Reserve
	// Use of a budget shows nowhere but in the processes.
	if g.options.Budget == 0 && !policy.Due(memory, r.looked, g.age()-r.lookedAt, r.tense) {
		return memory, true
	}
	sample := policy.Sample{CPUs: max(1, r.cpus), Commands: r.sampler.look(watches, g.age(), r.tense || urgent)}
	g.held.Store(total(sample.Commands...))
	// Read last, so that the decision rests on the freshest figure.
	sample.Memory, sample.At = g.Memory(), g.age()
	if urgent {
		r.sampler.findFillers(sample)
	}
	g.markPaused(sample)

	var decision policy.Decision
	decision, r.history = policy.Decide(r.history, sample)
	g.act(decision, sample, r.sampler.filling)
	r.lookedAt, r.looked = sample.At, sample.Memory
	r.tense = decision.Contended || len(decision.Pause) > 0
	return sample.Memory, true
}

func total(commands ...policy.Command) int64 {
	var size int64
	for _, c := range commands {
		for _, p := range c.Processes {
			size += p.Size
		}
	}
	return size
}
