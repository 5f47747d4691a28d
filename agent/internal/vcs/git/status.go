package git

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Status returns git's short status. With withBranch, a line for the branch comes first.
func (c *Client) Status(ctx context.Context, call Call, withBranch bool) (Output, error) {
	return c.inRepository(ctx, call, reading, func(s *session) (string, error) { return s.status(withBranch) })
}

func (s *session) status(withBranch bool) (string, error) {
	var listing string
	var err error
	switch {
	case !s.installed():
		listing, err = s.builtinStatus(withBranch)
	case withBranch:
		listing, err = s.shortStatus([]string{"."}, "--branch")
	default:
		listing, err = s.shortStatus([]string{"."})
	}
	if err != nil {
		return "", err
	}

	shown, hidden, total := page{room: s.call.Budget}, 0, 0
	for line := range strings.Lines(listing) {
		if slices.ContainsFunc(namesIn(line), s.isHidden) {
			hidden++
			continue
		}
		if total++; !shown.full() {
			_, _ = shown.Write([]byte(line)) // shown.text reports whether anything was cut
		}
	}
	s.noteHidden(hidden)
	text, lines, complete := shown.text()
	if !complete {
		s.notice("%d more lines were cut. Add generated folders to .gitignore, or use %s with paths.", total-lines, ShowDiff)
	}
	if operation := s.operationInProgress(); operation != "" {
		s.notice("A %s is in progress.", operation)
	}
	s.noteBase()
	return text, nil
}

// shortStatus uses --short and not --porcelain, whose paths always start at
// the top, which may lie above the root.
func (s *session) shortStatus(specs []string, options ...string) (string, error) {
	if s.insideRoots() && slices.Equal(specs, []string{"."}) {
		specs = nil // any pathspec turns off git's cache of untracked files
	}
	return s.query(slices.Concat([]string{"status", "--short", "--no-branch"}, s.submoduleOptions(), options, []string{"--"}, specs)...)
}

// submoduleOptions keeps a restricted read from running git inside submodules.
func (s *session) submoduleOptions() []string {
	if s.restricted {
		return []string{"--ignore-submodules=dirty"}
	}
	return nil
}

// noteBase says where the paths in the output start, unless that is cwd.
func (s *session) noteBase() {
	if s.base.Abs != s.cwd.Abs {
		s.notice("Paths start at %s.", s.base.Abs)
	}
}

func (s *session) isHidden(name string) bool { return s.base.Join(name).Hidden() }

// namesIn returns the names in a status line, "XY NAME" or "XY OLD -> NEW". Git
// writes a name that holds a space or a control character as a C string.
func namesIn(line string) []string {
	if len(line) < 4 || line[0] == '#' {
		return nil
	}
	var names []string
	for rest := strings.TrimSuffix(line[3:], "\n"); rest != ""; {
		name, after, _ := strings.Cut(rest, " -> ")
		if quoted, err := strconv.QuotedPrefix(rest); err == nil && rest[0] == '"' {
			name, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			after = strings.TrimPrefix(rest[len(quoted):], " -> ")
		}
		if name = strings.TrimSuffix(name, "/"); name != "." {
			names = append(names, name)
		}
		rest = after
	}
	return names
}
