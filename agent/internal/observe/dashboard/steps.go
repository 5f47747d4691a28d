package dashboard

import (
	"context"
	"slices"
	"time"

	"bulkhead/agent/internal/vcs/checkpoint"
)

// maxFilesNamed is how many of a step's files its row names.
const maxFilesNamed = 3

// history lists the steps and the marks, newest first.
type history struct {
	Steps []step `json:"steps"`
	Marks []mark `json:"marks"`
}

type step struct {
	ID int `json:"id"`
	// Last is above ID in a step that stands for several, and Began is the time of the first.
	Last    int               `json:"last"`
	Began   time.Time         `json:"began"`
	Time    time.Time         `json:"time"`
	Tool    string            `json:"tool"`
	Subject string            `json:"subject"`
	Summary string            `json:"summary"`
	Warning string            `json:"warning,omitempty"`
	Undone  checkpoint.Undone `json:"undone,omitempty"`
	// Files are the first few of the FileCount files that it changed.
	Files     []string `json:"files,omitempty"`
	FileCount int      `json:"fileCount"`
}

type mark struct {
	Name string `json:"name"`
	checkpoint.Mark
}

// steps is a request of its own, because it may have to wait for a scan.
func (d *Dashboard) steps(ctx context.Context, _ struct{}) (history, error) {
	list := history{Steps: []step{}, Marks: []mark{}}
	h, redact := d.options.History, d.options.Log.Redact
	if h == nil {
		return list, nil
	}
	kept, err := h.List(ctx)
	for _, s := range kept {
		view := step{
			ID: s.ID, Last: s.LastID(), Began: s.Time, Time: s.Time, Tool: s.Tool,
			Subject: redact(s.Subject), Summary: redact(s.Summary), Warning: s.Warning(), Undone: s.Undone,
		}
		if s.Merged != nil {
			view.Began = s.Merged.Began
		}
		view.Files, view.FileCount = d.filesOf(view)
		list.Steps = append(list.Steps, view)
	}
	d.described.Store(&list.Steps)
	for _, m := range h.Marks() {
		m.Prompt = redact(m.Prompt)
		list.Marks = append(list.Marks, mark{m.Name, m})
	}
	return list, err
}

// filesOf names the first files of a step, and counts them all. It reads the step only if the
// last list did not have it, since the page polls and a step can be large.
func (d *Dashboard) filesOf(s step) (first []string, count int) {
	if described := d.described.Load(); described != nil {
		for _, old := range *described {
			if old.ID == s.ID && old.Time.Equal(s.Time) && old.Summary == s.Summary {
				return old.Files, old.FileCount
			}
		}
	}
	names := d.options.History.FileNames(s.ID)
	return slices.Clone(names[:min(len(names), maxFilesNamed)]), len(names)
}
