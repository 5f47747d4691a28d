package mcpserver

import (
	"strings"

	"bulkhead/internal/fault"
)

// UnknownTool is the code of a call to a name that no tool has.
const UnknownTool fault.Code = "UNKNOWN_TOOL"

// unknown is the error for a name that no tool has. It suggests the tool that was probably
// meant.
func (s *Server) unknown(name string) error {
	name = clip(name)
	problem := fault.New(UnknownTool, "there is no tool named %q", name)
	const list = "tools/list gives every name."
	switch meant, found := s.nearest(name); {
	case !found:
		return problem.Next("Use one of this server's tools: %s", list)
	case meant.Withheld != nil:
		return problem.Next("The nearest is %s, but %s", meant.Name, meant.Withheld)
	default:
		return problem.Next("The nearest is %s; %s", meant.Name, list)
	}
}

// nearest finds the tool whose name shares the most pairs of letters with
// name, and at least half of those in the shorter of the two. Models drop and add
// whole words, and edit distance would take read_file for edit_file.
func (s *Server) nearest(name string) (best Tool, found bool) {
	name = strings.ToLower(name)
	most := 0.0
	for _, tool := range s.set.Tools {
		candidate, shared := strings.ToLower(tool.Name), 0
		for i := range len(candidate) - 1 {
			if strings.Contains(name, candidate[i:i+2]) {
				shared++
			}
		}
		if tool.Unlisted || 2*shared < min(len(name), len(candidate)) {
			continue
		}
		// A long name shares some pairs by chance.
		if score := float64(shared*shared) / float64(len(candidate)); score > most {
			best, most = tool, score
		}
	}
	return best, most > 0
}
