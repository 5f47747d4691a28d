// Package clone makes and keeps the clones that workspaces are made from. Git
// runs on a clone only while it is being made. After that the clone is the
// agent's, its settings and hooks could run anything, and git on the host never
// opens it again.
package clone

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/term"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// Exists means that a name is taken.
const Exists fault.Code = "ALREADY_EXISTS"

// Store is a folder of clones. NAME is a clone, and NAME.json beside it, out of
// the container's reach, says where it came from.
type Store struct {
	Dir string
	Git Git
}

const formatVersion = 1

type note struct {
	Version int `json:"version"`
	Origin
}

// OriginOf returns the origin of a folder, or nil if it is not one of the store's clones.
func (s Store) OriginOf(folder string) *Origin {
	if filepath.Dir(folder) != s.Dir {
		return nil
	}
	var saved note
	text, err := os.ReadFile(folder + ".json")
	if err != nil || json.Unmarshal(text, &saved) != nil || saved.Version != formatVersion {
		return nil
	}
	return &saved.Origin
}

// Make clones an origin, on its branch, which is made if the origin lacks it.
// It returns the clone's folder, or leaves nothing.
func (s Store) Make(ctx context.Context, name string, origin Origin, progress io.Writer) (string, error) {
	folder := filepath.Join(s.Dir, name)
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return "", err
	}
	if err := os.Mkdir(folder, 0o755); errors.Is(err, fs.ErrExist) {
		return "", fault.New(Exists, "an earlier clone is still at %s, and may hold work", folder).
			Next("Run `hostctl up` on that folder to get its workspace back, or choose another --name.")
	} else if err != nil {
		return "", err
	}
	text, err := json.Marshal(note{Version: formatVersion, Origin: origin})
	if err == nil {
		err = os.WriteFile(folder+".json", text, 0o600)
	}
	if err == nil {
		err = s.fill(ctx, folder, origin, progress)
	}
	if err != nil {
		return "", errors.Join(err, s.Remove(folder))
	}
	return folder, nil
}

func (s Store) fill(ctx context.Context, folder string, origin Origin, progress io.Writer) error {
	var complaint program.Tail
	// Hard links, git's default for a local source, would let the container
	// write to the original's objects.
	args := []string{"clone", "--no-local", "--origin=origin"}
	// The files are for Linux. With the CRLF that git gives them on Windows,
	// scripts would not run, and every file would count as changed.
	args = append(args, "--config=core.autocrlf=false", "--config=core.eol=lf")
	if _, isTerminal := term.GetFdInfo(progress); isTerminal {
		args = append(args, "--progress")
	}
	call := s.Git.call(s.Dir, append(args, "--", origin.given, folder)...)
	call.Limit, call.Stderr = s.Git.Limits.Build, io.MultiWriter(progress, &complaint)
	code, err := program.Run(ctx, call)
	if err != nil {
		return err
	}
	if code != 0 {
		return fault.New(program.Failed, "could not clone %s: %s", origin.URL, strings.ReplaceAll(complaint.Summary(), origin.given, origin.URL)).
			Next("Check the URL, and that `git clone` works on it here without a prompt.")
	}
	if err := s.Git.must(ctx, folder, "remote", "set-url", "--", "origin", origin.URL); err != nil {
		return err
	}
	if err := s.copyIdentity(ctx, folder, origin); err != nil {
		return err
	}
	if err := s.Git.must(ctx, folder, "fetch", "--no-tags", ".", "refs/tags/*:"+ClonedTags+"/*"); err != nil || origin.Branch == "" {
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
		if err := s.Git.must(ctx, folder, "config", "--local", "--", key, value); err != nil {
			return err
		}
	}
	return nil
}

// ClonedTags is where a clone remembers the tags that it began with, so that
// they are not taken for unpushed work.
const ClonedTags = "refs/bulkhead/cloned-tags"

// switchTo takes the origin's branch, or else the work that was fetched from an
// earlier workspace of this name, or else makes the branch.
func (s Store) switchTo(ctx context.Context, folder string, origin Origin) error {
	tracking := "refs/remotes/origin/" + origin.Branch
	fetched := "refs/remotes/" + filepath.Base(folder) + "/" + origin.Branch
	switch {
	case s.Git.value(ctx, folder, "for-each-ref", "--format=%(refname)", tracking) == tracking:
	case filepath.IsAbs(origin.URL) && s.Git.value(ctx, folder, "ls-remote", "origin", fetched) != "":
		if err := s.Git.must(ctx, folder, "fetch", "--no-tags", "origin", fetched+":refs/heads/"+origin.Branch); err != nil {
			return err
		}
	default:
		return s.Git.must(ctx, folder, "switch", "--no-track", "--create", origin.Branch)
	}
	return s.Git.must(ctx, folder, "switch", "--guess", origin.Branch)
}

// Ignore keeps a file that a tool will write out of a new clone's changes.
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
	if err := os.Remove(folder + ".json"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
