package git

import (
	"context"
	"slices"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/roots"
)

// Diff says what to compare.
type Diff struct {
	// Revisions holds none, to compare with the index, one, or two.
	Revisions []string
	Staged    bool
	Paths     []string
	Skip      int // lines of the patch
}

// Diff gives a patch.
func (c *Client) Diff(ctx context.Context, call Call, diff Diff) (Output, error) {
	return c.within(ctx, call, reading, func(s *session) (string, error) {
		args := slices.Concat([]string{"diff", "--raw", "-z", "--patch", "--no-ext-diff", "--relative"}, s.submoduleOptions())
		if diff.Staged {
			args = append(args, "--cached")
		} else if len(diff.Revisions) == 0 {
			// Else a conflict is printed as a combined diff, ahead of the list of names.
			args = append(args, "--ours")
		}
		for _, revision := range diff.Revisions {
			if err := checkRevision(revision); err != nil {
				return "", err
			}
			args = append(args, asCommits(revision))
		}
		specs, err := s.pathspecs(diff.Paths)
		if err != nil {
			return "", err
		}
		patch := page{skip: diff.Skip, room: call.Budget}
		_, hidden, err := s.screened(args, specs, &patch)
		if err != nil {
			return "", err
		}
		s.noteHidden(hidden)
		text, lines, complete := patch.text()
		if !complete {
			s.notice("The diff goes on. Call again with offset %d for the next part.", diff.Skip+lines+1)
		}
		s.noteBase()
		return text, nil
	})
}

// screened runs a command that lists names with --raw -z, again and again
// without the hidden ones, until it lists none. The hide rules have exceptions,
// which pathspecs cannot express, and this way the usual case takes one run.
// It returns the pathspecs of the last run, and how many files they leave out.
func (s *session) screened(args, specs []string, patch *page) ([]string, int, error) {
	var hidden []string
	for {
		narrowed, err := excluding(specs, hidden)
		if err != nil {
			return nil, 0, err
		}
		names := screen{base: s.base, patch: patch}
		if err := s.stream(&names, slices.Concat(args, []string{"--"}, narrowed)...); err != nil {
			return nil, 0, err
		}
		if len(names.hidden) == 0 {
			return narrowed, len(hidden), nil
		}
		before := len(hidden)
		hidden = slices.Compact(slices.Sorted(slices.Values(append(hidden, names.hidden...))))
		if len(hidden) == before {
			return nil, 0, cannotHide()
		}
	}
}

func cannotHide() error {
	return fault.New(roots.Hidden, "the result would show a hidden file").Next("Name other paths, and leave out --follow.")
}
