// Package policy decides what the memory guard does. Decide is a pure
// function: it reads no clock and no file, and sends no signal.
//
// For any sample, a decision names only processes and commands that are in the sample and
// belong to this guard. It leaves at least one worker running, and pauses nothing while under
// a quarter of the limit is used.
package policy

import (
	"time"

	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources"
)

// Sample is the state of memory and of every guarded command at one moment.
type Sample struct {
	At       time.Duration // monotonic
	Memory   resources.Memory
	CPUs     int
	Commands []Command
}

// Command is a tree of processes that are killed together.
type Command struct {
	ID int // not 0
	// Line is the command line. Size estimates are stored under it, so that a second run of
	// the same line starts with what the first one showed.
	Line string
	// Estimates are those that an earlier guard had for the line.
	Estimates []Estimate
	// Pace means that its workers may be paused.
	Pace bool
	// Peer marks the commands of another guard. They are ranked with ours, so
	// that all guards agree on who goes first, and are never acted on.
	Peer bool
	// WritesTmpfs means that it is writing a tmpfs file, which takes memory that
	// shows in no process.
	WritesTmpfs bool
	Processes   []Process
}

// Process is a process as /proc/PID/stat describes it, with what the guard has measured
// besides.
type Process struct {
	procfs.Process
	// Size is the memory that would be freed if it exited.
	Size int64
	// Stdin and Stdout are the inodes of pipes, or 0.
	Stdin, Stdout uint64
	// Paused means that this guard stopped it, and not someone else.
	Paused bool
}

// Decision says what the guard must do.
type Decision struct {
	// Pause is every process that should be stopped now. All others that the
	// guard has paused are to be resumed.
	Pause []procfs.ID
	// Kill is the ID of a command to kill, or 0.
	Kill int
	// Idle lists the commands that do nothing while something outside all commands takes the
	// memory. Exempt lists those of them that would not make room for long. They are not killed,
	// and the kernel should not prefer them to the true cause.
	Idle, Exempt []int
	// Demote means that commands must give way to the guard from now on.
	Demote bool
	// Contended means that several workers are growing, so some may soon have to be paused.
	Contended bool
}

// Decide returns what to do about a sample, and the history for the next call.
// It does not change past. The zero History is the start.
func Decide(past History, s Sample) (Decision, History) {
	margins := MarginsFor(s.Memory)
	now, workers := advance(past, s, margins)
	decision := now.pace(s, margins, workers)
	decision.Demote = AtRisk(s.Memory) || decision.Contended || len(decision.Pause) > 0
	decision.Idle, decision.Exempt = now.findIdle(s, margins, workers)
	decision.Kill = now.chooseVictim(s, margins, workers)
	if decision.Kill != 0 {
		now.noteKill(s, decision.Kill)
	}
	return decision, now
}

const mib = 1 << 20

// Margins are thresholds of headroom, in bytes, scaled to a limit. The figures in the comments
// are for a limit of 512 MiB.
type Margins struct {
	// Warn (77 MiB) is where replies start to carry a notice.
	Warn int64
	// Reserve (47 MiB) is what pacing keeps free: room for the programs' own
	// code, which is file cache, and for growth between two samples.
	Reserve int64
	// Admit (32 MiB) is what a new command needs. It is below Reserve, so that
	// a paced build does not lock other commands out.
	Admit int64
	// SlowKill (8 MiB) is the headroom at which a slowly growing command is killed. A higher
	// one would kill builds that would have finished.
	SlowKill int64
	// FastKill (43 MiB) is the headroom at which a command that grows at full speed is killed.
	// On an overloaded machine, one runaway in seventy took 25 MiB more before it died.
	FastKill int64
	// MinWorker (4 MiB) is the size under which a process is not worth pausing.
	MinWorker int64
	// Reaction is the time that the guard allows for noticing a runaway and killing it.
	Reaction time.Duration
}

// MarginsFor scales the margins to a limit. Where one kill by the kernel would end the whole
// container, the guard must not lose the race, so it keeps twice the room and twice the time.
func MarginsFor(m resources.Memory) Margins {
	limit, caution := m.Limit, int64(1)
	if m.KillsWholeGroup {
		caution = 2
	}
	slowKill := caution * min(max(limit/64, 4*mib), 128*mib)
	fastKill := max(caution*min(limit/12, 512*mib), slowKill)
	return Margins{
		Warn:      max(min(limit*15/100, 1024*mib), fastKill+slowKill),
		Reserve:   fastKill + slowKill/2,
		Admit:     max(fastKill*3/4, slowKill),
		SlowKill:  slowKill,
		FastKill:  fastKill,
		MinWorker: max(4*mib, slowKill/4),
		Reaction:  time.Duration(caution) * reactionTime,
	}
}

// TimeToUse is the least time in which processes can take up bytes. One core
// faults in 1 to 2 GB a second, and several together rarely pass 8.
func TimeToUse(bytes int64) time.Duration { return time.Duration(bytes / 8) }

// Interval returns how long the guard may sleep. That is the time in which a quarter of the
// headroom could be used up, or twice that if headroom is ample and usage has been stable for
// a second. Waking up is most of what the guard costs.
func Interval(m resources.Memory, stableFor time.Duration) time.Duration {
	interval := min(max(TimeToUse((m.Headroom()+m.Swap/4)/4), time.Millisecond), 100*time.Millisecond)
	if stableFor >= time.Second && interval >= 10*time.Millisecond {
		return 2 * interval
	}
	return interval
}

// Stability measures for how long usage has stayed within a mebibyte.
type Stability struct {
	used  int64
	since time.Duration
}

// Observe takes a reading, and returns for how long usage has been stable.
func (s *Stability) Observe(m resources.Memory, at time.Duration) time.Duration {
	if max(m.Used-s.used, s.used-m.Used) >= mib {
		s.used, s.since = m.Used, at
	}
	return at - s.since
}

// SampleDue reports whether to sample the processes again, given the present reading and the
// last sample's reading and age. contended means that the last decision paused a worker or was
// Contended.
func SampleDue(m, last resources.Memory, age time.Duration, contended bool) bool {
	maxAge := 200 * time.Millisecond
	if m.Headroom() < MarginsFor(m).Reserve {
		maxAge = 25 * time.Millisecond
	} else if contended {
		maxAge = 50 * time.Millisecond
	}
	return age >= maxAge || max(m.Used-last.Used, last.Used-m.Used) >= max(mib, m.Headroom()/16)
}
