// Package memguard keeps commands from running their container out of memory. It
// warns when headroom is short, holds new commands back, sizes their pools and heaps, pauses parallel
// workers that would not fit together, ends a command when nothing else helps,
// and explains what it did.
//
// It needs no privilege, signals only the processes of the commands that it is asked to watch,
// leaves none of them paused even if it is killed, and uses no processor time while no command
// runs. Package policy makes the decisions. This package takes the samples that they are based
// on, and carries them out. It sets no limit such as RLIMIT_AS on a command.
package memguard

import (
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/internal/fault"
)

// These terms appear in the guard's advice. Options.Names says what users call them.
const (
	InspectLimits     fault.Term = "the resource report"
	PacingOffSetting  fault.Term = "the setting that turns pacing off"
	PacingOffArgument fault.Term = "the call's own option"
)

// Options configure a Guard. Only Meter is required.
type Options struct {
	Meter *resources.Meter
	// Budget is a ceiling in bytes for all commands together, or 0. It does not count tmpfs files
	// that no process maps.
	Budget int64
	// Pace lets the guard pause workers so that they take turns. Each command must allow it
	// too.
	Pace bool
	// Registry is a directory in which guards find each other, so that they
	// rank their workers together and share the budget.
	Registry string
	// Needs is where what the guard learns outlasts it.
	Needs Needs
	// Observe receives every action, on the goroutine that took it. It must
	// return quickly, and not call the guard.
	Observe func(Event)
	// Names translates the terms in warnings, advice and checks.
	Names fault.Names
}

// Guard watches over any number of commands. It is safe for concurrent use.
type Guard struct {
	options      Options
	proc         procfs.FS
	signal       signalFunc
	armResume    func(pid int) (*resumeOnExit, error)
	admitTimeout time.Duration
	started      time.Time

	commandBytes atomic.Int64 // the size of all commands in the last sample
	ampleUntil   atomic.Int64 // the uptime before which headroom cannot become low
	slackUntil   atomic.Int64 // the uptime before which no new command needs sizing or a lower priority

	startLoop sync.Once
	wake      chan struct{}
	quit      chan struct{}
	loop      sync.WaitGroup

	mu      sync.Mutex
	watches []*Watch
	lastID  int
	paused  map[procfs.ID]pausedProcess
}

// New returns a guard. It costs nothing until a command is watched.
func New(options Options) *Guard {
	if options.Observe == nil {
		options.Observe = func(Event) {}
	}
	return &Guard{
		options: options, proc: procfs.System, signal: procfs.Signal, armResume: armResumeOnExit, admitTimeout: 10 * time.Second, started: time.Now(),
		wake: make(chan struct{}, 1), quit: make(chan struct{}), paused: map[procfs.ID]pausedProcess{},
	}
}

// Close resumes whatever is paused and stops watching. Call it once.
func (g *Guard) Close() {
	g.startLoop.Do(func() {}) // This keeps a later Watch from starting the loop.
	close(g.quit)
	g.loop.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.resume(func(procfs.ID, pausedProcess) bool { return true })
}

// Meter returns the meter that the guard reads.
func (g *Guard) Meter() *resources.Meter { return g.options.Meter }

// Memory returns the limit that leaves commands the least headroom, which may be the budget.
func (g *Guard) Memory() resources.Memory {
	memory := g.options.Meter.Memory()
	if g.options.Budget == 0 {
		return memory
	}
	return memory.Tighter(resources.Memory{LimitedBy: resources.Budget, Limit: g.options.Budget, Used: g.commandBytes.Load()})
}

// uptime is the time since New. All of the guard's timestamps are uptimes.
func (g *Guard) uptime() time.Duration { return time.Since(g.started) }
