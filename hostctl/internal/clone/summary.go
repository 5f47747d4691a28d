package clone

import (
	"context"
	"strings"
)

// Summary lists what was done in a workspace since its starting point. The subjects and paths come
// from the workspace, and may hold any characters.
type Summary struct {
	// Commits has the newest first.
	Commits []Commit `json:"commits"`
	// Files is the net change, whether it is committed or not.
	Files []File `json:"files"`
	// LeftOut names the changes that Files lacks, such as those inside a submodule, as git quotes them.
	LeftOut []string `json:"leftOut,omitempty"`
}

// Commit is one commit of a workspace.
type Commit struct {
	Hash    string `json:"hash"`
	Subject string `json:"subject"`
}

// Status says what happened to a file.
type Status string

// The statuses.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

// File is the change to one file.
type File struct {
	Path   string `json:"path"`
	Status Status `json:"status"`
	// From is the earlier path of a file that was renamed.
	From string `json:"from,omitempty"`

	before, after entry
}

// entry is a file in a tree. Both fields are all zeros for a file that is absent.
type entry struct{ mode, hash string }

// The modes of entries that are not plain files.
const (
	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

// Summary returns the commits and the changed files. Paths, if there are any, limit the files.
func (w *Work) Summary(ctx context.Context, paths ...string) (Summary, error) {
	summary := Summary{Commits: []Commit{}, LeftOut: w.snapshot.LeftOut}
	for _, line := range w.snapshot.Commits {
		if hash, subject, _ := strings.Cut(line, " "); commitHash.MatchString(hash) {
			summary.Commits = append(summary.Commits, Commit{Hash: hash, Subject: subject})
		}
	}
	var err error
	summary.Files, err = w.repository.changes(ctx, append([]string{"--find-renames", w.baseline.record.Start.Tree, w.snapshot.Tree, "--"}, paths...)...)
	return summary, err
}

// Review is a summary, with the files in it that could affect the host.
type Review struct {
	Summary
	Risks []Risk `json:"risks"`
}

// Review returns the summary and the risks of the work, or of the part of it under paths.
func (w *Work) Review(ctx context.Context, paths []string) (review Review, err error) {
	if review.Summary, err = w.Summary(ctx, paths...); err == nil {
		review.Risks, err = w.risks(ctx, review.Files)
	}
	return review, err
}

// changes returns what `git diff-tree` finds with these arguments.
func (r repository) changes(ctx context.Context, args ...string) ([]File, error) {
	listed, err := r.read(ctx, append([]string{"diff-tree", "-r", "-z", "--ignore-submodules=none"}, args...)...)
	if err != nil {
		return nil, err
	}
	files := []File{}
	// Each change is ":MODE MODE HASH HASH LETTER" and a path, or two paths for a rename.
	for fields := splitNUL(listed); len(fields) > 0; fields = fields[2:] {
		header := strings.Fields(fields[0][1:])
		file := File{Status: Modified, before: entry{header[0], header[2]}, after: entry{header[1], header[3]}}
		switch header[4][0] {
		case 'A':
			file.Status = Added
		case 'D':
			file.Status = Deleted
		case 'R':
			file.Status, file.From, fields = Renamed, fields[1], fields[1:]
		}
		file.Path = fields[1]
		files = append(files, file)
	}
	return files, nil
}
