// Package policy decides what the memory guard does. Decide is a pure
// function: it reads no clock and no file, and sends no signal.
//
// Whatever the samples, a decision names only processes and commands that are
// in the sample and are the guard's own, leaves some worker running, and pauses
// nothing while under a quarter of the limit is used.
package policy

import (
	"time"

	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

// Sample is one look at the memory and at every guarded command.
type Sample struct {
	At       time.Duration // on a clock that never goes back
	Memory   resources.Memory
	CPUs     int
	Commands []Command
}

// Command is a tree of processes that ends as one.
type Command struct {
	ID int // not 0
	// Line keys what is learned about its programs, so that a second run of the
	// same line starts with what the first one showed.
	Line string
	Pace bool
	// Peer marks the commands of another guard. They are ranked with ours, so
	// that all guards agree on who goes first, and are never acted on.
	Peer bool
	// Filling means that it is writing a tmpfs file, which takes memory that
	// shows in no process.
	Filling   bool
	Processes []Process
}

// Process is a reading with what the guard knows besides.
type Process struct {
	procfs.Process
	// Size is the memory that its end would free.
	Size int64
	// Stdin and Stdout are the inodes of pipes, or 0.
	Stdin, Stdout uint64
	// Paused means that this guard stopped it, and not someone else.
	Paused bool
}

// Decision is the state that the guard must bring about.
type Decision struct {
	// Pause is every process that should be stopped now. All others that the
	// guard has paused are to be resumed.
	Pause []procfs.ID
	// End is the ID of a command to end, or 0.
	End int
	// Contended means that several workers are growing and pausing may be near.
	Contended bool
}

// Decide returns what to do about a sample, and the history for the next call.
// It does not change past. The zero History is the start.
func Decide(past History, s Sample) (Decision, History) {
	margins := MarginsFor(s.Memory.Limit)
	now, workers := advance(past, s, margins)
	decision := now.pace(s, margins, workers)
	decision.End = now.offender(s, margins, workers)
	if decision.End != 0 {
		now.ended(s, decision.End)
	}
	return decision, now
}

const mib = 1 << 20

// Margins are amounts of headroom, in bytes, scaled to a limit. The figures in
// the comments are for 512 MiB.
type Margins struct {
	// Warn (77 MiB) is where replies start to carry a notice.
	Warn int64
	// Reserve (47 MiB) is what pacing keeps free: room for the programs' own
	// code, which is file cache, and for growth between two samples.
	Reserve int64
	// Admit (32 MiB) is what a new command needs. It is below Reserve, so that
	// a paced build does not lock other commands out.
	Admit int64
	// Floor (8 MiB) is where a command that grows slowly is ended. Any higher,
	// and builds are ended that would have finished.
	Floor int64
	// Brake (43 MiB) is the earliest that one growing at full speed is ended. On
	// an overloaded machine, one runaway in seventy got 25 MiB past it.
	Brake int64
	// Worker (4 MiB) is the size under which a process is not worth pausing.
	Worker int64
}

// MarginsFor scales the margins to a limit.
func MarginsFor(limit int64) Margins {
	floor := min(max(limit/64, 4*mib), 128*mib)
	brake := min(max(limit/12, floor), 512*mib)
	return Margins{
		Warn:    min(max(limit*15/100, brake+floor), 1024*mib),
		Reserve: brake + floor/2,
		Admit:   max(brake*3/4, floor),
		Floor:   floor,
		Brake:   brake,
		Worker:  max(4*mib, floor/4),
	}
}

// TimeToUse is the least time in which processes can take up bytes. One core
// faults in 1 to 2 GB a second, and several together rarely pass 8.
func TimeToUse(bytes int64) time.Duration { return time.Duration(bytes / 8) }

// Interval is how long the guard may sleep: no longer than it takes to use up
// a quarter of the headroom, or half if that is ample and usage has been still
// for a second. Waking up is most of what the guard costs.
func Interval(m resources.Memory, still time.Duration) time.Duration {
	interval := min(max(TimeToUse((m.Headroom()+m.Swap/4)/4), time.Millisecond), 100*time.Millisecond)
	if still >= time.Second && interval >= 10*time.Millisecond {
		return 2 * interval
	}
	return interval
}

// Stillness measures for how long usage has stayed within a mebibyte.
type Stillness struct {
	used  int64
	since time.Duration
}

// After takes in a reading.
func (s *Stillness) After(m resources.Memory, at time.Duration) time.Duration {
	if max(m.Used-s.used, s.used-m.Used) >= mib {
		s.used, s.since = m.Used, at
	}
	return at - s.since
}

// Due reports whether a reading calls for a new sample, given the last sample's
// reading and age. Tense means that its decision paused or was contended.
func Due(m, last resources.Memory, age time.Duration, tense bool) bool {
	oldest := 200 * time.Millisecond
	if tense || m.Headroom() < MarginsFor(m.Limit).Reserve {
		oldest = 25 * time.Millisecond
	}
	return age >= oldest || max(m.Used-last.Used, last.Used-m.Used) >= max(mib, m.Headroom()/16)
}
