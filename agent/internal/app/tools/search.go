package tools

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/search"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

type searchFilesArgs struct {
	Path            string   `json:"path,omitempty" default:"."`
	Pattern         string   `json:"pattern" doc:"Part of a name, or a glob such as *.go or src/**/*.ts; any case"`
	ExcludePatterns []string `json:"excludePatterns,omitempty" doc:"Globs"`
	IncludeIgnored  bool     `json:"includeIgnored,omitempty"`
	After           string   `json:"after,omitempty" doc:"From a cut reply"`
}

func searchFiles(set *roots.Set) mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "search_files",
		Description: "Find files and directories by name, at any depth. Skips what .gitignore lists unless includeIgnored is set.",
	}, func(ctx context.Context, call *mcpserver.Call, args searchFilesArgs) (mcpserver.Reply, error) {
		answer, err := search.Names(ctx, set, search.NameQuery{
			Path: args.Path, Pattern: args.Pattern, Exclude: args.ExcludePatterns, IncludeIgnored: args.IncludeIgnored,
			Paging: search.Paging[string]{
				After:  walk.Key{Path: cursorPath(set.Dirs()[0], args.After)},
				Budget: call.Budget,
				Size:   func(name string) int { return len(text.OneLine(name)) + 1 },
			},
		})
		return searchReply(call, answer, args.IncludeIgnored, text.OneLine, text.OneLine), err
	})
}

type searchContentArgs struct {
	Pattern        string `json:"pattern" doc:"An RE2 regular expression, matched within a line"`
	Path           string `json:"path,omitempty" default:"."`
	Glob           string `json:"glob,omitempty" doc:"Which files, such as *.{ts,tsx} or !*_test.go"`
	Literal        bool   `json:"literal,omitempty"`
	IgnoreCase     bool   `json:"ignoreCase,omitempty"`
	Context        int    `json:"context,omitempty" min:"0" max:"100" doc:"Lines around each match"`
	IncludeIgnored bool   `json:"includeIgnored,omitempty"`
	After          string `json:"after,omitempty" doc:"From a cut reply"`
}

func searchContent(set *roots.Set) mcpserver.Tool {
	base := set.Dirs()[0]
	// A path under the first root is shown relative to it, which is how every tool takes a
	// relative path.
	relative := set.Relative().Show
	location := func(l search.Line) string { return text.OneLine(relative(l.Path)) + ":" + strconv.Itoa(l.Number) }
	show := func(l search.Line) string { return showLine(text.OneLine(relative(l.Path)), l) }
	return mcpserver.Declare(mcpserver.Spec{
		Name:        "search_content",
		Description: "Find lines in text files, as path:line:text. Skips what .gitignore lists unless includeIgnored is set.",
	}, func(ctx context.Context, call *mcpserver.Call, args searchContentArgs) (mcpserver.Reply, error) {
		after, err := lineCursor(base, args.After)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		answer, err := search.Content(ctx, set, search.ContentQuery{
			Path: args.Path, Pattern: args.Pattern, Literal: args.Literal, IgnoreCase: args.IgnoreCase,
			Glob: args.Glob, Context: search.Context{Before: args.Context, After: args.Context}, IncludeIgnored: args.IncludeIgnored,
			Paging: search.Paging[search.Line]{After: after, Budget: call.Budget, Size: func(l search.Line) int { return len(show(l)) + 1 }},
		})
		reply := searchReply(call, answer, args.IncludeIgnored, show, location)
		reply.Notices = append(reply.Notices, contentNotices(answer, args.Glob, relative(answer.LoneCR), call.Names)...)
		return reply, err
	})
}

// showLine formats a line as grep does.
func showLine(name string, l search.Line) string {
	separator := "-"
	if l.Match {
		separator = ":"
	}
	return name + separator + strconv.Itoa(l.Number) + separator + l.Text
}

// contentNotices say why a content search may have found less than was expected. loneCR is the
// answer's LoneCR, as it is shown.
func contentNotices(answer search.Answer[search.Line], glob, loneCR string, names fault.Names) (notices []string) {
	if answer.NoneSelected {
		notices = append(notices, fmt.Sprintf("No file was searched, because the glob %q selects none. "+
			"Without a slash it is matched against names, as *.go is; with one, against the whole path, as src/**/*.go is.", glob))
	}
	if loneCR != "" && !answer.More {
		notices = append(notices, loneCRNotice(loneCR, names))
	}
	return notices
}

func searchReply[T any](call *mcpserver.Call, answer search.Answer[T], withIgnored bool, show, cursor func(T) string) mcpserver.Reply {
	lines := make([]string, len(answer.Results))
	for i, result := range answer.Results {
		lines[i] = show(result)
	}
	reply := mcpserver.Text(strings.Join(lines, "\n"))
	switch {
	case answer.More:
		reply.Notices = append(reply.Notices, "There are more results. Narrow the search, or repeat it with "+afterArgument(cursor(answer.Results[len(lines)-1])))
	case len(lines) == 0 && withIgnored:
		reply.Text = "No matches found."
	case len(lines) == 0:
		reply.Text = "No matches found. Set includeIgnored to look in ignored files as well."
	}
	reply.Notices = append(reply.Notices, unreadableNotice(answer, call.Names)...)
	return reply
}

// unreadableNotice reports the paths that a complete search could not read. One that was cut
// short meets different ones on each run.
func unreadableNotice[T any](answer search.Answer[T], names fault.Names) []string {
	if answer.Unreadable == 0 || answer.More {
		return nil
	}
	return []string{fmt.Sprintf("Paths that could not be searched: %d. The first: %s", answer.Unreadable, itemError(answer.FirstUnreadable, names))}
}

func cursorPath(base, shown string) string {
	name := text.FromLine(shown)
	if name == "" || path.IsAbs(name) {
		return name
	}
	return path.Join(base, name)
}

func lineCursor(base, after string) (walk.Key, error) {
	if after == "" {
		return walk.Key{}, nil
	}
	colon := strings.LastIndexByte(after, ':')
	line, err := strconv.Atoi(after[colon+1:])
	if colon < 0 || err != nil {
		return walk.Key{}, fault.New(fault.InvalidArgument, "after is %q, which is not path:line", after).Next("Copy it from the reply that was cut, or leave it out.")
	}
	return walk.Key{Path: cursorPath(base, after[:colon]), Line: line}, nil
}
