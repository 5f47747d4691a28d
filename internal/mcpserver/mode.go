package mcpserver

import (
	"sync"

	"bulkhead/internal/fault"
)

// Mode says whether tools that mutate may run.
type Mode string

// The modes.
const (
	Act  Mode = "mcpAct"
	Plan Mode = "mcpPlan"
)

// The codes of calls that the mode refuses.
const (
	PlanMode fault.Code = "PLAN_MODE"
	ReadOnly fault.Code = "READ_ONLY"
)

// SetMode is the step that leaves plan mode. A set that has no such tool names another step.
const SetMode fault.Term = "call set_mode with mcpAct"

// Switch holds the mode of a whole server. The mode is not kept per session, because newer
// clients have no sessions.
type Switch struct {
	readOnly bool
	save     SaveMode

	mu   sync.Mutex
	mode Mode
}

// SaveMode is told each time that a caller sets the mode. If it fails, the mode stays.
type SaveMode func(from, to Mode, by Caller) error

// NewSwitch starts in mode. With readOnly it stays in Plan for good. save may be nil.
func NewSwitch(mode Mode, readOnly bool, save SaveMode) *Switch {
	if readOnly {
		mode = Plan
	}
	return &Switch{mode: mode, readOnly: readOnly, save: save}
}

// Mode is the current mode.
func (s *Switch) Mode() Mode {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mode
}

// Set changes the mode and returns the one before.
func (s *Switch) Set(mode Mode, by Caller) (Mode, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.mode
	if s.readOnly && mode != previous {
		return previous, s.refusal("set_mode")
	}
	if s.save != nil && !s.readOnly {
		if err := s.save(previous, mode, by); err != nil {
			return previous, err
		}
	}
	s.mode = mode
	return previous, nil
}

func (s *Switch) refusal(tool string) error {
	if s.readOnly {
		return fault.New(ReadOnly, "%s is refused because this server runs with --read-only", tool).
			Next("Ask the user to restart it without that flag.")
	}
	return fault.New(PlanMode, "%s is refused in %s mode, which only reads", tool, Plan).
		Next("When the user agrees to changes, %s.", SetMode)
}
