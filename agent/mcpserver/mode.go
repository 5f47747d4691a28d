package mcpserver

import (
	"sync"

	"bulkhead/agent/fault"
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

// Switch holds the mode of a whole server. The mode is not kept per session, because newer
// clients have no sessions.
type Switch struct {
	readOnly bool
	save     func(Mode) error

	mu   sync.Mutex
	mode Mode
}

// NewSwitch starts in mode. With readOnly it is always in Plan. save, if not nil, is called
// with each new mode before that takes effect.
func NewSwitch(mode Mode, readOnly bool, save func(Mode) error) *Switch {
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
func (s *Switch) Set(mode Mode) (Mode, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.mode
	if mode == previous {
		return previous, nil
	}
	if s.readOnly {
		return previous, s.refusal("set_mode")
	}
	if s.save != nil {
		if err := s.save(mode); err != nil {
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
		Next("When the user agrees to changes, call set_mode with %s.", Act)
}
