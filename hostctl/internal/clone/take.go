package clone

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// Checkout is the user's repository, into which work is taken.
type Checkout struct {
	// Dir is its top folder.
	Dir        string
	repository repository
}

// CheckoutFor returns the repository that a clone's work goes to. That is its origin if the origin
// is a checkout on this machine, and otherwise the repository of the current folder.
func (s Store) CheckoutFor(ctx context.Context, w *Work) (Checkout, error) {
	origin := w.baseline.origin
	here, err := Resolve(".")
	if err != nil {
		return Checkout{}, err
	}
	dir := topOf(here)
	if filepath.IsAbs(origin.URL) && topOf(origin.URL) == origin.URL {
		dir = origin.URL
	}
	if err := s.checkOutside(dir); err != nil {
		return Checkout{}, err
	}
	checkout := Checkout{Dir: dir, repository: s.Git.at(dir)}
	if dir == origin.URL || (dir != "" && w.sharesHistory(ctx, checkout)) {
		return checkout, nil
	}
	return Checkout{}, fault.New(fault.InvalidArgument, "the current folder is not in a clone of %s", origin.URL).
		Next("Change to your own clone of it, and try again.")
}

// sharesHistory reports whether a checkout has the starting commit, or one of the first commits of its history.
func (w *Work) sharesHistory(ctx context.Context, checkout Checkout) bool {
	start := w.baseline.record.Start.Head
	has := func(commit string) bool { return checkout.repository.resolve(ctx, commit+"^{commit}") != "" }
	return start == "" || has(start) || slices.ContainsFunc(strings.Fields(w.repository.lookUp(ctx, "rev-list", "--max-parents=0", start)), has)
}

// Branch is the result of TakeBranch.
type Branch struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// InPlaceOf is the workspace's own branch, if the user's branch of that name could not be moved.
	InPlaceOf string `json:"inPlaceOf,omitempty"`
	// HasYourChanges means that it includes the uncommitted changes that the workspace began with.
	HasYourChanges bool `json:"hasYourChanges,omitempty"`
	// Unchanged means that the branch had all of the work already.
	Unchanged bool `json:"unchanged,omitempty"`
}

// TakeBranch brings the work into a checkout as a branch, with what is uncommitted as a last commit.
// It changes no file there, and never drops a commit that the user has made.
func (w *Work) TakeBranch(ctx context.Context, to Checkout, workspace string) (Branch, error) {
	b := w.baseline
	tip, err := w.commitAll(ctx, to, workspace)
	if err != nil {
		return Branch{}, err
	}
	if err := w.keep(ctx, tip); err != nil {
		return Branch{}, err
	}
	// Only version 2 of the protocol can ask for a commit that has no ref.
	if err := to.repository.withConfig("protocol.version=2").run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
		"--no-write-fetch-head", "--no-auto-gc", "--", b.repository.dir, tip); err != nil {
		return Branch{}, err
	}
	branch, err := to.setBranch(ctx, cmp.Or(b.origin.Branch, workspace), tip, b.record.Tip)
	if err != nil {
		return Branch{}, err
	}
	committed, err := b.repository.treeOf(ctx, b.record.Start.Head)
	if err != nil {
		return Branch{}, err
	}
	branch.HasYourChanges = committed != b.record.Start.Tree
	b.record.Taken, b.record.Tip = w.state(), tip
	return branch, b.save()
}

// commitAll returns a commit that has all of the work. The same work gives the same commit again.
func (w *Work) commitAll(ctx context.Context, to Checkout, workspace string) (string, error) {
	record := w.baseline.record
	parent := cmp.Or(w.snapshot.Head, record.Start.Head)
	if parent != "" && w.repository.resolve(ctx, parent+"^{tree}") == w.snapshot.Tree {
		return parent, nil
	}
	if record.Tip != "" && w.repository.resolve(ctx, record.Tip+"^{tree}") == w.snapshot.Tree && w.repository.resolve(ctx, record.Tip+"^") == parent {
		return record.Tip, nil
	}
	author := w.repository.git.Identity(ctx, to.Dir)
	return w.repository.commit(ctx, author, "Uncommitted work in "+workspace, w.snapshot.Tree, parent)
}

// commit makes a commit that no branch has. Its parent may be "".
func (r repository) commit(ctx context.Context, author Identity, message, tree, parent string) (string, error) {
	args := []string{"commit-tree", "--no-gpg-sign", "-m", message, tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return r.withConfig("user.name="+cmp.Or(author.Name, "hostctl"), "user.email="+cmp.Or(author.Email, "hostctl@localhost")).read(ctx, args...)
}

// setBranch points a branch at tip. A branch that is checked out, or that has commits other than
// those of tip and earlierTip, is left alone, and a number is added to the name.
func (c Checkout) setBranch(ctx context.Context, wanted, tip, earlierTip string) (Branch, error) {
	worktrees, err := c.repository.read(ctx, "worktree", "list", "--porcelain")
	if err != nil {
		return Branch{}, err
	}
	contains := func(commit, ancestor string) bool {
		return c.repository.run(ctx, "merge-base", "--is-ancestor", ancestor, commit) == nil
	}
	// Git cannot have both a branch a and a branch a/b.
	if first, _, _ := strings.Cut(wanted, "/"); c.repository.resolve(ctx, "refs/heads/"+first) != "" {
		wanted = strings.ReplaceAll(wanted, "/", "-")
	}
	branch := Branch{Name: wanted, Commit: tip}
	for n := 2; ; n++ {
		ref := "refs/heads/" + branch.Name
		current := c.repository.resolve(ctx, ref)
		checkedOut := slices.Contains(strings.Split(worktrees, "\n"), "branch "+ref)
		switch {
		case !checkedOut && current != tip && (current == "" || current == earlierTip || contains(tip, current)):
			return branch, c.repository.run(ctx, "update-ref", "--create-reflog", "-m", "hostctl take", ref, tip, current)
		case current == tip || (tip == earlierTip && current != "" && contains(current, tip)):
			branch.Unchanged = true
			return branch, nil
		}
		branch.Name, branch.InPlaceOf = fmt.Sprintf("%s-%d", wanted, n), wanted
	}
}

// Saved says how much of a snapshot the user has.
type Saved struct {
	// Commit is the one up to which the history has been taken, or "".
	Commit string
	// Files means that the files are all as they were at the start, or when they were last taken.
	Files bool
	// Missed names what taking has left in the workspace.
	Missed []string
}

// Saved compares the snapshot with the starting point, and with what was last taken.
func (w *Work) Saved() Saved {
	record, tree := w.baseline.record, w.snapshot.Tree
	saved := Saved{Commit: record.Taken.Head, Files: len(w.snapshot.LeftOut) == 0 && (tree == record.Taken.Tree || tree == record.Start.Tree)}
	if record.Taken.Tree != "" {
		saved.Missed = w.snapshot.LeftOut
	}
	return saved
}
