// Package clone makes and stores the clones that workspaces are made from, and brings their work
// back. Git on the host runs in a clone only while it is being made. After that, the agent can
// change the clone's settings and hooks, and those could run any command. So the work leaves a
// workspace only as a pack, which the host checks and reads in a repository of its own.
package clone

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/term"
	"golang.org/x/sync/errgroup"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Exists means that a name is taken.
const Exists fault.Code = "ALREADY_EXISTS"

// Store is a folder of clones. Beside each clone NAME is a file NAME.json that records its
// origin, and its baseline NAME.git. The container can reach neither.
type Store struct {
	Dir string
	Git Git
}

const formatVersion = 1

type metadata struct {
	Version int `json:"version"`
	Origin
}

// OriginOf returns the origin of a folder, or nil if it is not one of the store's clones.
func (s Store) OriginOf(folder string) *Origin {
	if filepath.Dir(folder) != s.Dir {
		return nil
	}
	var saved metadata
	text, err := os.ReadFile(folder + ".json")
	if err != nil || json.Unmarshal(text, &saved) != nil || saved.Version != formatVersion {
		return nil
	}
	return &saved.Origin
}

// Make clones an origin and checks out its branch, which is created if the origin lacks it, and
// its submodules. It returns the clone's folder. If it fails, it leaves nothing behind.
func (s Store) Make(ctx context.Context, name string, origin Origin, progress io.Writer) (string, error) {
	folder := filepath.Join(s.Dir, name)
	if err := s.checkOutside(origin.URL); err != nil {
		return "", err
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return "", err
	}
	if err := os.Mkdir(folder, 0o755); errors.Is(err, fs.ErrExist) {
		return "", fault.New(Exists, "an earlier clone is still at %s, and may hold work", folder).
			Next("Run `hostctl up` on that folder to get its workspace back, or choose another --name.")
	} else if err != nil {
		return "", err
	}
	err := writeJSON(folder+".json", metadata{Version: formatVersion, Origin: origin})
	if err == nil {
		err = s.fill(ctx, folder, origin, progress)
	}
	if err != nil {
		return "", errors.Join(err, s.Remove(folder))
	}
	return folder, nil
}

// checkOutside refuses a folder that lies in the store, since git on the host must not open it.
func (s Store) checkOutside(folder string) error {
	dir, _ := Resolve(s.Dir) // A store that does not exist yet holds nothing.
	if dir != "" && IsWithin(folder, dir) {
		return fault.New(fault.Denied, "%s belongs to a workspace, so git on this machine must not open it", folder).Next("Use your own repository.")
	}
	return nil
}

// fill makes the clone in an empty folder, and records its starting point.
func (s Store) fill(ctx context.Context, folder string, origin Origin, progress io.Writer) error {
	scratch, err := os.MkdirTemp("", "hostctl")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }() // A temporary folder that stays does no harm.

	// On a large repository, reading the user's changes takes long enough to do it beside the clone.
	var changes uncommitted
	defer func() { changes.close() }()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.cloneInto(groupCtx, folder, origin, progress) })
	if origin.withChanges {
		group.Go(func() (err error) {
			changes, err = s.Git.readUncommitted(groupCtx, origin.URL, scratch)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	clone := s.Git.at(folder)
	start := state{Head: clone.resolve(ctx, "HEAD")}
	if origin.withChanges && changes.head == start.Head {
		start.Tree, err = changes.copyTo(ctx, clone, progress)
	} else {
		if origin.withChanges {
			fmt.Fprintf(progress, "The branch %s is not at the commit that you have checked out, so your uncommitted changes were not copied.\n", origin.Branch)
		}
		start.Tree, err = clone.treeOf(ctx, start.Head)
	}
	if err != nil {
		return err
	}
	if err := s.recordStart(ctx, folder, start); err != nil {
		return err
	}
	return s.cloneSubmodules(ctx, clone, origin, scratch, progress)
}

func (s Store) cloneInto(ctx context.Context, folder string, origin Origin, progress io.Writer) error {
	var stderr program.Tail
	// Hard links, git's default for a local source, would let the container
	// write to the original's objects. A checkout on every processor makes up for the time that this costs.
	args := []string{"-c", "checkout.workers=0", "clone", "--no-local", "--origin=origin"}
	// The files are for Linux. With the CRLF that git gives them on Windows,
	// scripts would not run, and every file would count as changed.
	args = append(args, "--config=core.autocrlf=false", "--config=core.eol=lf")
	if _, isTerminal := term.GetFdInfo(progress); isTerminal {
		args = append(args, "--progress")
	}
	call := s.Git.call(s.Dir, append(args, "--", origin.withLogin, folder)...)
	if origin.withChanges {
		// The image may lack Git LFS, and its git would then see each large file as changed.
		call.Env = append(call.Env, "GIT_LFS_SKIP_SMUDGE=1")
	}
	call.Limit, call.Stderr = s.Git.Limits.Build, io.MultiWriter(progress, &stderr)
	code, err := program.Run(ctx, call)
	if err != nil {
		return err
	}
	if code != 0 {
		return fault.New(program.Failed, "could not clone %s: %s", origin.URL, strings.ReplaceAll(stderr.Summary(), origin.withLogin, origin.URL)).
			Next("Check the URL, and that `git clone` works on it here without a prompt.")
	}
	clone := s.Git.at(folder)
	// A local origin is a path that the container lacks, so the workspace cannot push to it.
	if err := clone.run(ctx, "remote", "set-url", "--", "origin", origin.URL); err != nil {
		return err
	}
	if err := s.copyIdentity(ctx, folder, origin); err != nil {
		return err
	}
	if err := clone.run(ctx, "fetch", "--no-tags", ".", "refs/tags/*:"+ClonedTags+"/*"); err != nil || origin.Branch == "" {
		return err
	}
	return s.switchTo(ctx, folder, origin)
}

// copyIdentity gives a clone the name and email that the user has for this
// repository, where they are not the global ones. They may be in a local
// origin's own settings, or in a file that an includeIf rule selects.
func (s Store) copyIdentity(ctx context.Context, folder string, origin Origin) error {
	repository := folder
	if filepath.IsAbs(origin.URL) {
		repository = origin.URL
	}
	own := s.Git.Identity(ctx, repository)
	if own == s.Git.Identity(ctx, "") {
		return nil
	}
	for key, value := range map[string]string{"user.name": own.Name, "user.email": own.Email} {
		if value == "" {
			continue
		}
		if err := s.Git.at(folder).run(ctx, "config", "--local", "--", key, value); err != nil {
			return err
		}
	}
	return nil
}

// ClonedTags is the ref prefix under which a clone keeps a copy of the tags that it began
// with. Their commits then do not count as unpushed work.
const ClonedTags = "refs/bulkhead/cloned-tags"

// switchTo checks out the origin's branch. If there is none, it starts the branch from the
// work last fetched from a workspace of this name, or failing that from HEAD.
func (s Store) switchTo(ctx context.Context, folder string, origin Origin) error {
	clone := s.Git.at(folder)
	tracking := "refs/remotes/origin/" + origin.Branch
	fetched := "refs/remotes/" + filepath.Base(folder) + "/" + origin.Branch
	switch {
	case clone.lookUp(ctx, "for-each-ref", "--format=%(refname)", tracking) == tracking:
	case filepath.IsAbs(origin.URL) && clone.lookUp(ctx, "ls-remote", "origin", fetched) != "":
		if err := clone.run(ctx, "fetch", "--no-tags", "origin", fetched+":refs/heads/"+origin.Branch); err != nil {
			return err
		}
	default:
		return clone.run(ctx, "switch", "--no-track", "--create", origin.Branch)
	}
	return clone.run(ctx, "switch", "--guess", origin.Branch)
}

// Ignore makes git ignore a pattern in a new clone, without changing a tracked file.
func (s Store) Ignore(folder, pattern string) error {
	info := filepath.Join(folder, ".git", "info")
	if err := os.MkdirAll(info, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(info, "exclude"), []byte(pattern+"\n"), 0o644)
}

// Remove deletes one of the store's clones, and does nothing to any other folder.
func (s Store) Remove(folder string) error {
	if filepath.Dir(folder) != s.Dir {
		return nil
	}
	if err := os.RemoveAll(folder); err != nil {
		return fault.New(fault.Denied, "the clone could not be removed: %w", err).
			Next("Remove %s as the user who owns what is left in it.", folder)
	}
	if err := os.Remove(folder + ".json"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.RemoveBaseline(folder)
}
