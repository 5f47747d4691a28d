package dashboard

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

// A list of changed files is sent in parts, because counting their lines takes time. A part ends
// at whichever of these limits it meets first.
const (
	maxPartFiles = 5000
	maxPartTime  = 500 * time.Millisecond
)

// stepRange is one step, or else all those since a point.
type stepRange struct {
	Step  int              `json:"step"`
	Since checkpoint.Point `json:"since"`
}

type changesQuery struct {
	stepRange
	// From is how many files the earlier parts had.
	From int `json:"from"`
}

type changes struct {
	// First and Last are the ids of the steps, or 0 if there is none.
	First int           `json:"first"`
	Last  int           `json:"last"`
	Files []changedFile `json:"files"`
	Total int           `json:"total"`
	// Git has a line for each change to git's own state.
	Git []string `json:"git,omitempty"`
	// Doubtful are the steps that may include somebody else's edits.
	Doubtful []int `json:"doubtful,omitempty"`
}

type changedFile struct {
	Name string `json:"name"`
	// Path is empty for a hidden file.
	Path    string `json:"path"`
	Verb    string `json:"verb"`
	Steps   []int  `json:"steps"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	// Why, if set, is why lines were not counted.
	Why string `json:"why,omitempty"`
}

func (d *Dashboard) changes(ctx context.Context, query changesQuery) (changes, error) {
	all, err := d.changesIn(ctx, query.stepRange)
	if err != nil {
		return changes{}, err
	}
	// A folder is listed only if nothing in it is.
	parents := map[string]bool{}
	for _, f := range all.Files {
		parents[path.Dir(f.Path)] = true
	}
	files := slices.DeleteFunc(all.Files, func(f checkpoint.FileChange) bool { return f.IsFolder && parents[f.Path] })

	part := changes{Files: []changedFile{}, Total: len(files), Git: all.Git}
	for i, s := range all.Steps {
		if part.Last = s.LastID(); i == 0 {
			part.First = s.ID
		}
		if s.Warning() != "" {
			part.Doubtful = append(part.Doubtful, s.ID)
		}
	}
	began := time.Now()
	for _, f := range files[min(max(0, query.From), len(files)):] {
		lines := f.Lines()
		part.Files = append(part.Files, changedFile{f.Name, f.Path, f.Verb, f.Steps, lines.Added, lines.Removed, lines.Why})
		if len(part.Files) == maxPartFiles || time.Since(began) > maxPartTime {
			break
		}
	}
	return part, nil
}

type diffQuery struct {
	stepRange
	Name string `json:"name"`
}

// fileDiff is a whole unified diff, and a remark on what it does not show, such as a new mode.
type fileDiff struct {
	Note    string `json:"note"`
	Unified string `json:"unified"`
}

func (d *Dashboard) diff(ctx context.Context, query diffQuery) (fileDiff, error) {
	all, err := d.changesIn(ctx, query.stepRange)
	if err != nil {
		return fileDiff{}, err
	}
	for _, f := range all.Files {
		if f.Name == query.Name {
			head, unified, _ := strings.Cut(f.Diff(), "\n")
			return fileDiff{strings.Trim(strings.TrimPrefix(head, f.Verb+" "+f.Name), " ()"), unified}, nil
		}
	}
	return fileDiff{Note: "a later step has put this file back as it was"}, nil
}

func (d *Dashboard) changesIn(ctx context.Context, steps stepRange) (*checkpoint.Changes, error) {
	h, err := d.history()
	switch {
	case err != nil:
		return nil, err
	case steps.Step != 0:
		return h.StepChanges(ctx, steps.Step, nil)
	}
	return h.Changes(ctx, steps.Since, nil)
}

func (d *Dashboard) history() (*checkpoint.History, error) {
	if d.options.History == nil {
		return nil, fault.New(fault.NotFound, "checkpoints are off, so no change is recorded").Next("Start the agent without --checkpoints=false.")
	}
	return d.options.History, nil
}
