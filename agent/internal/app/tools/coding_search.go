package tools

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"bulkhead/agent/internal/fs/glob"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/search"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// listArgs are the arguments that glob and grep share.
type listArgs struct {
	Path           string `json:"path,omitempty"`
	Limit          int    `json:"limit,omitempty" alias:"head_limit" default:"50"`
	Offset         int    `json:"offset,omitempty"`
	IncludeIgnored bool   `json:"include_ignored,omitempty"`
}

// A search holds all its results up to the last that is shown, so both numbers are bounded.
const (
	maxListLimit  = 2000
	maxListOffset = 20_000
)

// window gives how many results to skip and to show. Models send a limit of 0 to mean none.
func (a listArgs) window() (offset, limit int) {
	if a.Limit < 1 || a.Limit > maxListLimit {
		a.Limit = maxListLimit
	}
	return max(a.Offset, 0), a.Limit
}

// paging asks a search for the results up to the end of the window.
func paging[T any](args listArgs) (search.Paging[T], error) {
	offset, limit := args.window()
	if offset > maxListOffset {
		return search.Paging[T]{}, fault.New(fault.InvalidArgument, "offset is %d, and at most %d results can be skipped", offset, maxListOffset).Next("Narrow the search.")
	}
	return search.Paging[T]{Budget: offset + limit, Size: func(T) int { return 1 }}, nil
}

// listReply shows the window of an answer, a result a line, as far as it fits.
func listReply[T any](call *mcpserver.Call, args listArgs, answer search.Answer[T], show func(T) string) mcpserver.Reply {
	offset, _ := args.window()
	var lines []string
	room := call.Budget - cutNoticeBytes
	for _, result := range answer.Results[min(offset, len(answer.Results)):] {
		line := show(result)
		if room -= len(line) + 1; room < 0 && len(lines) > 0 {
			answer.More = true
			break
		}
		lines = append(lines, line)
	}
	switch {
	case answer.More:
		lines = append(lines, fmt.Sprintf("[There are more. Narrow the search, or go on with offset=%d]", offset+len(lines)))
	case len(lines) > 0:
	case len(answer.Results) > 0:
		lines = []string{fmt.Sprintf("The offset is past the end: the search has %s.", text.Plural(len(answer.Results), "result"))}
	case args.IncludeIgnored:
		lines = []string{"No matches."}
	default:
		lines = []string{"No matches. include_ignored also searches what .gitignore lists."}
	}
	return mcpserver.Reply{Text: strings.Join(lines, "\n"), Notices: unreadableNotice(answer, call.Names)}
}

type patternArg struct {
	Pattern string `json:"pattern"`
}

type globArgs struct {
	patternArg
	listArgs
}

func globTool(view *roots.Set) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "glob",
		Description: "Find files by name: *.go at any depth, src/**/*.ts, or ./* for one directory.",
	}, func(ctx context.Context, call *mcpserver.Call, args globArgs) (mcpserver.Reply, error) {
		page, err := paging[string](args.listArgs)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		dir, pattern := args.Path, args.Pattern
		if dir == "" {
			dir, pattern = glob.SplitOutside(pattern)
		}
		answer, err := search.Names(ctx, view, search.NameQuery{Path: dir, Pattern: pattern, IncludeIgnored: args.IncludeIgnored, MarkDirs: true, Paging: page})
		return listReply(call, args.listArgs, answer, func(path string) string { return text.OneLine(view.Show(path)) }), err
	})
}

type grepArgs struct {
	patternArg
	Glob       string `json:"glob,omitempty"`
	Mode       string `json:"output_mode,omitempty" enum:"content,files_with_matches,count" default:"content"`
	IgnoreCase bool   `json:"ignore_case,omitempty" alias:"-i"`
	Context    int    `json:"context,omitempty" alias:"-C" min:"0" max:"100"`
	listArgs

	Literal bool `json:"literal,omitempty" doc:"Take the pattern as plain text"`
	Before  int  `json:"-B,omitempty" min:"0" max:"100" doc:"Lines before each match"`
	After   int  `json:"-A,omitempty" min:"0" max:"100" doc:"Lines after each match"`
	Numbers bool `json:"-n,omitempty" doc:"Does nothing, as lines always have their numbers"`
}

func grepTool(view *roots.Set) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:              "grep",
		Description:       "Find lines by an RE2 regular expression.",
		UnlistedArguments: []string{"literal", "-A", "-B", "-n"},
	}, func(ctx context.Context, call *mcpserver.Call, args grepArgs) (mcpserver.Reply, error) {
		page, err := paging[search.Line](args.listArgs)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		name := func(l search.Line) string { return text.OneLine(view.Show(l.Path)) }
		report, show := search.EveryMatch, func(l search.Line) string { return showLine(name(l), l) }
		switch args.Mode {
		case "files_with_matches":
			report, show = search.FirstMatch, name
		case "count":
			report, show = search.MatchCount, func(l search.Line) string { return fmt.Sprintf("%s:%d", name(l), l.Count) }
		}
		answer, err := search.Content(ctx, view, search.ContentQuery{
			Path: cmp.Or(args.Path, "."), Pattern: args.Pattern, Literal: args.Literal, IgnoreCase: args.IgnoreCase, Glob: args.Glob,
			Context: search.Context{Before: cmp.Or(args.Before, args.Context), After: cmp.Or(args.After, args.Context)},
			Report:  report, IncludeIgnored: args.IncludeIgnored, Paging: page,
		})
		reply := listReply(call, args.listArgs, answer, show)
		reply.Notices = append(reply.Notices, contentNotices(answer, args.Glob, view.Show(answer.LoneCR), call.Names)...)
		return reply, err
	})
}
