package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
)

// Deletion is what Delete did.
type Deletion struct {
	Name string `json:"name"`
	// Kept is the user's folder, which is as it was.
	Kept string `json:"kept,omitempty"`
	// Lost names the work that force gave up.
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

// Delete removes a workspace and its clone, if it has one. Without force it
// refuses unless it has seen that no work would go with them.
func (h *Host) Delete(ctx context.Context, w Workspace, force bool, console Console) (Deletion, error) {
	deletion := Deletion{Name: w.Name}
	if w.kind == attachedKind {
		return deletion, fault.New(fault.Denied, "%s is a container that the agent was attached to, not a workspace", w.Name).
			Next("Remove it with `docker rm`.")
	}
	if !w.Cloned {
		deletion.Kept = w.Folder
	}
	if w.holdsWork() {
		if deletion.Lost = h.unsaved(ctx, w, console); ctx.Err() != nil {
			return deletion, context.Cause(ctx)
		}
	}
	if deletion.Lost != "" && !force {
		refusal := fault.New(UnsavedWork, "deleting %s would lose %s", w.Name, deletion.Lost).
			Next("Commit the work and push or fetch it (`hostctl status %s` shows how), or give it up with --force (over MCP, force).", w.Name)
		if w.State == Stopped {
			return deletion, errors.Join(refusal, h.backend(w.Backend).stop(context.WithoutCancel(ctx), w, console))
		}
		return deletion, refusal
	}
	image := h.imageUsing(ctx, w.Folder)
	defer h.removeIdleLocks()
	if err := h.backend(w.Backend).remove(ctx, w, force, console); err != nil || !w.Cloned {
		return deletion, err
	}
	// Another workspace may have been made on the clone's folder.
	if others := h.survey(ctx).where(func(other Workspace) bool { return sameFolder(other.Folder, w.Folder) }); len(others) > 0 {
		return Deletion{Name: w.Name, Kept: w.Folder}, nil
	}
	return deletion, h.removeClone(ctx, w.Folder, image)
}

// imageUsing returns the image of a container that mounts the folder, or "" if none does.
func (h *Host) imageUsing(ctx context.Context, folder string) string {
	containers, _ := h.Docker.Containers(ctx) // Without an engine, no container has written to the folder.
	for _, c := range containers {
		if target, below := mountOf(folder, c.Mounts); target != "" && below == "" {
			return c.Image
		}
	}
	return ""
}

// removeClone removes a clone whose containers have gone. They may have left
// files that the user cannot remove, such as root's. Root then removes those in
// a new container of the same image, which has only the clone and no network.
func (h *Host) removeClone(ctx context.Context, folder, image string) error {
	denied := h.Clones.Remove(folder)
	if !errors.Is(denied, fs.ErrPermission) || image == "" {
		return denied
	}
	id, err := h.Docker.Create(ctx, docker.Spec{
		Image: image, User: guest.Root, Network: "none", Folder: folder, Dir: "/clone", Command: []string{"rm", "-rf", "/clone"},
	})
	if err != nil {
		return errors.Join(denied, err)
	}
	// The exit code says nothing, since rm always fails on the mount point itself.
	remover := docker.Container{ID: id}
	if err = h.Docker.Start(ctx, remover); err == nil {
		err = h.Docker.Wait(ctx, id)
	}
	return errors.Join(h.Docker.Remove(context.WithoutCancel(ctx), remover), h.Clones.Remove(folder), err)
}

// holdsWork reports whether the workspace's files are a copy that goes with it:
// a clone, ours or DevPod's, or a folder that was uploaded to a provider.
func (w Workspace) holdsWork() bool {
	if w.Backend != DevPod || w.Cloned {
		return w.Cloned
	}
	bound := w.Provider == "docker" || (w.local != nil && mountedAt(w.Folder, w.local.Mounts) != "")
	return w.Folder == "" || (!bound && w.State != Missing)
}

// unsaved names the work that exists only in a workspace, or returns "". Git
// may run only inside, so a stopped container is started, without its hooks.
func (h *Host) unsaved(ctx context.Context, w Workspace, console Console) string {
	err := w.unreachable
	if w.State != Running && err == nil {
		console.say("Starting %s to look for unsaved work", w.Name)
	}
	// `devpod ssh` starts a container by itself.
	if w.State != Running && w.local != nil {
		err = dockerBackend{h}.startContainers(ctx, w)
	}
	var work guest.Work
	if err == nil {
		work, err = w.guest.Unsaved(ctx, w.ProjectDir(), clone.ClonedTags)
	}
	if err != nil {
		cause := errors.Unwrap(err)
		if cause == nil {
			cause = err
		}
		return fmt.Sprintf("whatever work is in it, which could not be checked (%v)", cause)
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
	if len(work.Changes) > 0 {
		parts = append(parts, "uncommitted changes ("+sample(work.Changes)+")")
	}
	if len(work.Commits) > 0 {
		parts = append(parts, "unpushed commits ("+sample(work.Commits)+")")
	}
	return strings.Join(parts, " and ")
}

func hashOf(commit string) string {
	hash, _, _ := strings.Cut(commit, " ")
	return hash
}

// sample quotes the first few lines, which come from inside the container.
func sample(lines []string) string {
	const most = 10
	shown := fmt.Sprintf("%.120q", lines[:min(len(lines), most)])
	if shown = shown[1 : len(shown)-1]; len(lines) > most {
		shown += fmt.Sprintf(" and %d more", len(lines)-most)
	}
	return shown
}
