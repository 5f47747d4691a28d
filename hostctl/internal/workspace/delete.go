package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/internal/fault"
)

// Deletion is the result of Delete.
type Deletion struct {
	Name string `json:"name"`
	// Kept is the user's folder, which was not touched.
	Kept string `json:"kept,omitempty"`
	// Lost describes the unsaved work that a forced deletion removed.
	Lost string `json:"lost,omitempty"`
}

func (d Deletion) String() string {
	text := "Deleted " + d.Name + "."
	if d.Kept != "" {
		text += " The folder " + d.Kept + " was not touched."
	}
	if d.Lost != "" {
		text += " Lost with it: " + d.Lost + "."
	}
	return text
}

// Delete removes a workspace, and its clone if it has one. Without force, it
// refuses if work would be lost or if it cannot check.
func (h *Host) Delete(ctx context.Context, w Workspace, force bool, console Console) (Deletion, error) {
	deletion := Deletion{Name: w.Name}
	if !w.Cloned {
		deletion.Kept = w.Folder
	}
	if w.Cloned || w.OwnsFiles {
		if deletion.Lost = h.unsavedWork(ctx, w, console); ctx.Err() != nil {
			return deletion, context.Cause(ctx)
		}
	}
	if deletion.Lost != "" && !force {
		return deletion, fault.New(UnsavedWork, "deleting %s would lose %s", w.Name, deletion.Lost).
			Next("Keep it with `hostctl take %s` or by pushing or fetching it (`hostctl status` shows how), or give it up with --force (over MCP, force).", w.Name)
	}
	image := h.Engine.ImageUsing(ctx, w.Folder)
	defer h.removeIdleLocks()
	if err := w.Instance.Remove(ctx, force, console); err != nil {
		return deletion, err
	}
	if err := w.kept.Remove(); err != nil {
		return deletion, err
	}
	if w.Allowlist != nil {
		if err := w.Allowlist.Remove(); err != nil {
			return deletion, err
		}
	}
	if !w.Cloned {
		return deletion, h.Clones.RemoveBaseline(w.baselineKey())
	}
	// Another workspace may have been made on the clone's folder.
	if others := h.inventory(ctx).where(func(other Workspace) bool { return SameFile(other.Folder, w.Folder) }); len(others) > 0 {
		return Deletion{Name: w.Name, Kept: w.Folder}, nil
	}
	return deletion, h.removeClone(ctx, w.Folder, image)
}

// removeClone removes a clone whose containers have gone. They may have left
// files that the user cannot remove, which root in a container of image then does.
func (h *Host) removeClone(ctx context.Context, folder, image string) error {
	_ = os.Remove(h.Networks.Project(folder).Path) // Most clones have no such file.
	err := h.Clones.Remove(folder)
	if !errors.Is(err, fs.ErrPermission) || image == "" {
		return err
	}
	emptyErr := h.Engine.EmptyAsRoot(ctx, folder, image)
	return errors.Join(h.Clones.Remove(folder), emptyErr)
}

// unsavedWork describes the work that exists only in a workspace, or returns "".
func (h *Host) unsavedWork(ctx context.Context, w Workspace, console Console) string {
	var work guest.Work
	err := h.WhileRunning(ctx, w, console, func(w Workspace) (err error) {
		work, err = h.untakenWork(ctx, w)
		return err
	})
	if err != nil {
		return fmt.Sprintf("whatever work is in it, which could not be checked (%v)", fault.Cause(err))
	}
	if w.origin != nil {
		hashes := make([]string, len(work.Commits))
		for i, commit := range work.Commits {
			hashes[i] = hashOf(commit)
		}
		fetched := h.Clones.Git.Reachable(ctx, *w.origin, hashes)
		work.Commits = slices.DeleteFunc(work.Commits, func(commit string) bool { return fetched[hashOf(commit)] })
	}
	var parts []string
	if changes := slices.Concat(work.Changes, work.Elsewhere); len(changes) > 0 {
		parts = append(parts, "uncommitted changes ("+quoteFirst(changes)+")")
	}
	if len(work.Commits) > 0 {
		parts = append(parts, "unpushed commits ("+quoteFirst(work.Commits)+")")
	}
	return strings.Join(parts, " and ")
}

// untakenWork lists the unpushed work of a running workspace, without what the user
// brought along or has taken. If no snapshot can be had, all of it counts.
func (h *Host) untakenWork(ctx context.Context, w Workspace) (guest.Work, error) {
	var saved clone.Saved
	if baseline, _ := h.Clones.Baseline(w.baselineKey()); baseline != nil && w.Cloned {
		if snapshot, err := baseline.Receive(ctx, w.Guest, w.ProjectDir); err == nil {
			defer snapshot.Close()
			saved = snapshot.Saved()
		}
	}
	work, err := w.Guest.UnsavedWork(ctx, w.ProjectDir, clone.ClonedTags, saved.Commit)
	if saved.Files {
		work.Changes = nil
	}
	work.Changes = append(work.Changes, saved.Missed...)
	return work, err
}

func hashOf(commit string) string {
	hash, _, _ := strings.Cut(commit, " ")
	return hash
}

// quoteFirst lists the first few lines. They come from the container, so they are cut short and quoted.
func quoteFirst(lines []string) string {
	const most = 10
	shown := fmt.Sprintf("%.120q", lines[:min(len(lines), most)])
	if shown = shown[1 : len(shown)-1]; len(lines) > most {
		shown += fmt.Sprintf(" and %d more", len(lines)-most)
	}
	return shown
}
