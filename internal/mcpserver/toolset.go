package mcpserver

import (
	"maps"
	"slices"
	"strings"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// ToolSet is all that one connection is offered.
type ToolSet struct {
	Instructions string
	Tools        []Tool
	Resources    []Resource
	Prompts      []Prompt

	// Names puts the names of flags and tools into errors and advice.
	Names fault.Names
	// IgnoredArguments are accepted by every tool that does not declare them, and do nothing.
	IgnoredArguments []string
	// ShortList leaves out of the tool list the annotations that MCP implies, and the bounds of
	// arguments. A call that breaks a bound learns it from the error.
	ShortList bool
}

// ForSet returns the server of the named set. With no name, or contract.DefaultTools, that is s.
func (s *Server) ForSet(name string) (*Server, error) {
	if name == "" || name == contract.DefaultTools {
		return s, nil
	}
	if other, ok := s.others[name]; ok {
		return other, nil
	}
	names := append(s.SetNames(), contract.DefaultTools)
	return nil, fault.New(fault.InvalidArgument, "there is no set of tools named %q", clip(name)).Next("Ask for %s.", strings.Join(names, " or "))
}

// SetNames lists the other sets that a connection can ask for.
func (s *Server) SetNames() []string { return slices.Sorted(maps.Keys(s.others)) }
