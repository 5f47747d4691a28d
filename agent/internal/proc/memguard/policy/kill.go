package policy

import (
	"slices"
	"time"
)

// reactionTime is how long the guard may wait for a processor, since it has no scheduling priority.
const reactionTime = 50 * time.Millisecond

// chooseVictim returns the ID of the command to kill, or 0. A command is killed only when the
// headroom is nearly gone, usage is still rising, and pausing has not helped. Usable swap counts
// as headroom here, as it does for holding a new command.
func (now *History) chooseVictim(s Sample, margins Margins, workers []*worker) int {
	headroom := s.Memory.Headroom() + s.Memory.Swap
	growthRate := now.peakRate
	running := false
	for _, w := range workers {
		if w.growing(margins) && !w.pause {
			growthRate, running = max(growthRate, w.history.growthRate()), true
		}
	}
	threshold := min(max(int64(growthRate*margins.Reaction.Seconds()), margins.SlowKill), margins.FastKill)
	if !running && slices.ContainsFunc(workers, func(w *worker) bool { return w.pause }) {
		threshold = margins.SlowKill / 2 // Every growing worker is paused, so less headroom is needed.
	}
	pausing := slices.ContainsFunc(workers, func(w *worker) bool { return w.pause && w.history.running })
	if headroom >= threshold || pausing && headroom >= margins.SlowKill {
		now.baselineUsed, now.noKillUntil = s.Memory.Used, 0
		return 0
	}
	now.baselineUsed = min(now.baselineUsed, s.Memory.Used)
	rise := s.Memory.Used - now.baselineUsed
	if s.At < now.noKillUntil && (headroom >= margins.SlowKill || rise < 2*mib) || rise < mib && headroom > 0 {
		return 0
	}

	// The score is mostly recent growth, so that a runaway is killed and not the large, quiet
	// server beside it. Size counts a little, to catch slow leaks.
	var victim *Command
	var topScore float64
	for i, c := range s.Commands {
		history := now.commands[c.ID]
		score := history.growth + float64(history.size)/32
		switch {
		case c.WritesTmpfs:
			score += float64(s.Memory.Shared)
		case history.exempt:
			continue
		case history.size < margins.SlowKill:
			continue // Killing it would free almost nothing.
		case headroom >= margins.SlowKill && history.growth < float64(margins.SlowKill):
			continue // Something else is growing, and may yet stop.
		}
		if score > topScore {
			victim, topScore = &s.Commands[i], score
		}
	}
	if victim == nil || victim.Peer {
		return 0
	}
	return victim.ID
}

// worthwhileRelief is for how long an idle command's memory must last the process that is taking
// the rest, for a kill to count as saving the container.
const worthwhileRelief = 30 * time.Second

// findIdle returns the Idle and Exempt of a Decision.
func (now *History) findIdle(s Sample, margins Margins, workers []*worker) (idle, exempt []int) {
	for i := range s.Commands {
		c := &s.Commands[i]
		history := now.commands[c.ID]
		busy := slices.ContainsFunc(workers, func(w *worker) bool { return w.command == c && (w.Paused || w.history.busy(s.At)) })
		// Growth decays in a second, so it is also a rate.
		isIdle := !busy && !c.Peer && !c.WritesTmpfs && s.Memory.Headroom()+s.Memory.Swap < margins.Warn &&
			(history.exempt || now.outside.growth > 4*history.growth+mib/4)
		history.exempt = isIdle && (history.exempt || float64(history.size) < now.outside.growth*worthwhileRelief.Seconds())
		if now.commands[c.ID] = history; isIdle {
			idle = append(idle, c.ID)
		}
		if history.exempt {
			exempt = append(exempt, c.ID)
		}
	}
	return idle, exempt
}
