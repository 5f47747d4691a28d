package dashboard

import (
	"cmp"
	"context"
	"slices"

	"bulkhead/agent/internal/vcs/checkpoint"
)

// undoQuery has the arguments of restore_checkpoint that choose what to undo.
type undoQuery struct {
	ID    string           `json:"id"`
	Only  bool             `json:"only"`
	To    checkpoint.Point `json:"to"`
	Paths []string         `json:"paths"`
}

type conflict struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func (d *Dashboard) conflicts(ctx context.Context, query undoQuery) ([]conflict, error) {
	found, err := d.conflictsOf(ctx, query)
	list := []conflict{}
	for _, c := range found {
		list = append(list, conflict{c.Name, c.Reason})
	}
	return list, err
}

type versionsQuery struct {
	undoQuery
	Name string `json:"name"`
}

// versions compares a conflicting file as it is with the version that would come back.
func (d *Dashboard) versions(ctx context.Context, query versionsQuery) (fileDiff, error) {
	found, err := d.conflictsOf(ctx, query.undoQuery)
	i := slices.IndexFunc(found, func(c checkpoint.FileConflict) bool { return c.Name == query.Name })
	if i < 0 {
		return fileDiff{Note: "this is no longer a conflict"}, err
	}
	now, restored := found[i].Versions()
	if why := cmp.Or(now.Why, restored.Why); why != "" {
		return fileDiff{Note: "the two versions cannot be compared: " + why}, nil
	}
	now.Text, restored.Text = d.options.Log.Redact(now.Text), d.options.Log.Redact(restored.Text)
	diff := fileDiff{Unified: now.DiffTo(restored)}
	switch {
	case !now.Exists:
		diff.Note = "the file is not there now"
	case !restored.Exists:
		diff.Note = "the undo would remove the file"
	case now.Text == restored.Text:
		diff.Note = "the versions differ only in their mode, their encoding or a masked value"
	}
	return diff, nil
}

func (d *Dashboard) conflictsOf(ctx context.Context, query undoQuery) ([]checkpoint.FileConflict, error) {
	h, err := d.history()
	if err != nil {
		return nil, err
	}
	request := checkpoint.Request{Only: query.Only, To: query.To, Git: true}
	if request.ID, request.Paths, err = checkpoint.Select(d.options.Roots, query.ID, query.Paths); err != nil {
		return nil, err
	}
	return h.Conflicts(ctx, request)
}
