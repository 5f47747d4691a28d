package git

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// Diff says what to compare.
type Diff struct {
	// Revisions holds up to two revisions. With none, the comparison is with the index.
	Revisions []string
	Staged    bool
	Paths     []string
	Skip      int // how many lines to drop from the start of the patch
}

// Diff returns a patch.
func (c *Client) Diff(ctx context.Context, call Call, diff Diff) (Output, error) {
	return c.inRepository(ctx, call, reading, func(s *session) (string, error) {
		compared := append([]string{"diff", "--no-ext-diff", "--relative"}, s.submoduleOptions()...)
		if diff.Staged {
			compared = append(compared, "--cached")
		} else if len(diff.Revisions) == 0 {
			// Without this, a conflict is printed as a combined diff, ahead of the list of names.
			compared = append(compared, "--ours")
		}
		for _, revision := range diff.Revisions {
			if err := checkRevision(revision); err != nil {
				return "", err
			}
			compared = append(compared, asCommits(revision))
		}
		specs, err := s.pathspecs(diff.Paths)
		if err != nil {
			return "", err
		}
		patch := page{skip: diff.Skip, room: call.Budget}
		_, hidden, err := s.streamWithoutHidden(slices.Concat(compared, []string{"--raw", "-z", "--patch"}), specs, &patch)
		if err != nil {
			// If git cannot open the repository, `git diff` prints its usage and not the reason.
			_, cannotOpen := s.query("rev-parse", "--git-dir")
			return "", cmp.Or(cannotOpen, err)
		}
		s.noteHidden(s.countChanged(compared, hidden))
		text, lines, complete := patch.text()
		if !complete {
			s.notice("The diff goes on. Call again with offset %d for the next part.", diff.Skip+lines+1)
		}
		s.noteBase()
		return text, nil
	})
}

// streamWithoutHidden runs a command that lists names with --raw -z. If some are
// hidden, it excludes them and runs the command again, until none is listed. The
// hide rules cannot be turned into pathspecs beforehand, because they have exceptions.
// It returns the pathspecs of the last run, and the files that they leave out.
func (s *session) streamWithoutHidden(args, specs []string, patch *page) (narrowed, hidden []string, err error) {
	for {
		narrowed, err = excluding(specs, hidden)
		if err != nil {
			return nil, nil, err
		}
		names := hiddenFilter{base: s.base, patch: patch}
		if err := s.stream(&names, slices.Concat(args, []string{"--"}, narrowed)...); err != nil {
			return nil, nil, err
		}
		if len(names.hidden) == 0 {
			return narrowed, hidden, nil
		}
		before := len(hidden)
		hidden = slices.Compact(slices.Sorted(slices.Values(append(hidden, names.hidden...))))
		if len(hidden) == before {
			return nil, nil, cannotHide()
		}
	}
}

// countChanged returns how many of the named files differ. The index is never
// refreshed, so --raw also lists a file whose timestamp alone has changed.
func (s *session) countChanged(compared, names []string) int {
	if len(names) == 0 {
		return 0
	}
	listing, err := s.query(slices.Concat(compared, []string{"--numstat", "--no-renames", "--"}, literal(names))...)
	if err != nil {
		return len(names)
	}
	return strings.Count(listing, "\n")
}

func cannotHide() error {
	return fault.New(roots.Hidden, "the result would show a hidden file").Next("Name other paths, and leave out --follow.")
}
