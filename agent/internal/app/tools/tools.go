// Package tools declares the agent's tools. A declaration names the arguments, calls a domain
// package and formats the result. It neither decodes JSON nor touches files itself.
package tools

import (
	"encoding/json"
	"fmt"
	"strings"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// Disabled is the code of a call to a tool that the server's settings turn off.
const Disabled fault.Code = "TOOL_DISABLED"

type pathArgs struct {
	Path string `json:"path"`
}

// itemError formats the failure of one item in a call, in the same way as the failure of a
// whole call.
func itemError(err error, names fault.Names) string {
	return string(fault.CodeOf(err)) + ": " + strings.ToValidUTF8(names.Apply(err).Error(), "\uFFFD")
}

// fitLines replies with as many whole lines as the budget holds.
func fitLines(lines []string, budget int, rest string) mcpserver.Reply {
	for i, line := range lines {
		if budget -= len(line) + 1; budget < 0 {
			return mcpserver.Reply{
				Text:    strings.Join(lines[:i], "\n"),
				Notices: []string{fmt.Sprintf("%d more lines did not fit the reply. %s", len(lines)-i, rest)},
			}
		}
	}
	return mcpserver.Text(strings.Join(lines, "\n"))
}

// shrinkToFit calls render with less and less room for raw output until the JSON reply fits
// the budget. The room cannot be computed in advance, because escaping makes text up to six
// times as long.
func shrinkToFit(budget int, render func(room int) (mcpserver.Reply, error)) (mcpserver.Reply, error) {
	for room := budget; ; {
		reply, err := render(room)
		if err != nil || len(reply.Text) <= budget || room == 0 {
			return reply, err
		}
		room = max(0, min(room*budget/len(reply.Text), room-budget/64))
	}
}

// afterArgument gives the argument that continues a cut list, as the client must send it.
func afterArgument(cursor string) string { return "after=" + string(jsonString(cursor)) }

func jsonString(s string) []byte {
	encoded, _ := json.Marshal(s) // Strings always encode.
	return encoded
}

// loneCRNotice is the notice for a file whose lines end in CR alone, as on classic Mac OS.
func loneCRNotice(name string, names fault.Names) string {
	return names.Sprintf(`%s has lone CRs for line ends, so it counts as one line. To convert it, use %s to replace all \r with \n.`, text.OneLine(name), files.EditFile)
}

// unicodeSpellingNotice tells the client when its path was matched to an existing one that
// looks the same but has different Unicode characters.
func unicodeSpellingNotice(p roots.Path) []string {
	if !p.Respelled {
		return nil
	}
	return []string{fmt.Sprintf("The path is spelt %+q on disk, which looks the same as the one given.", p.String())}
}
