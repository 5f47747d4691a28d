package git

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// checkName accepts the name of a branch or a remote. That rules out an option, a URL, a path and a refspec.
func checkName(what, name string) error {
	if strings.HasPrefix(name, "-") || strings.HasPrefix(name, "+") || plumbing.NewBranchReferenceName(name).Validate() != nil {
		return fault.New(fault.InvalidArgument, "%q is not a valid name for a %s", name, what).
			Next("Give a plain name such as main or origin, with no leading dash, space, colon or wildcard.")
	}
	return nil
}

// checkRevision accepts a revision or a range. A colon is refused because
// HEAD:.env names a file's content.
func checkRevision(revision string) error {
	if revision == "" || strings.HasPrefix(revision, "-") || strings.Contains(revision, "..-") || strings.ContainsFunc(revision, func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return fault.New(fault.InvalidArgument, "%q is not a valid revision", revision).Next("Give a branch, tag, hash or range, such as HEAD~2 or main..topic.")
	}
	return nil
}

// asCommits makes git take each end of a revision as a commit. A blob or a
// tree would be shown without the path that decides whether it is hidden.
func asCommits(revision string) string {
	for _, dots := range []string{"...", ".."} {
		if left, right, isRange := strings.Cut(revision, dots); isRange {
			return asCommits(left) + dots + asCommits(right)
		}
	}
	if revision == "" {
		return "HEAD"
	}
	return revision + "^{commit}"
}

// pathspecs turns a client's paths into pathspecs relative to the base. Given no
// paths, it limits git to the base if the repository reaches above it.
func (s *session) pathspecs(names []string) ([]string, error) {
	if len(names) == 0 && !s.insideRoots() {
		return []string{"."}, nil
	}
	if err := roots.CheckList(names); err != nil {
		return nil, err
	}
	s.suggestRelativePath(names)
	specs := make([]string, len(names))
	for i, name := range names {
		path, err := s.resolve(name)
		if err != nil {
			return nil, err
		}
		path = s.orLookalike(path)
		if !s.base.Contains(path) {
			return nil, fault.New(fault.InvalidArgument, "%s is not in the repository at %s", path.Abs, s.base.Abs).Next("Give that file's repository as cwd.")
		}
		if err := path.CheckRead(); err != nil {
			return nil, err
		}
		rel, _ := filepath.Rel(s.base.Abs, path.Abs) // both are absolute
		if _, absent := path.Lstat(); absent != nil && strings.ContainsAny(rel, "*?") {
			specs[i] = "./" + escapeExistingDirs(s.base, rel)
		} else {
			specs[i] = ":(literal)" + rel
		}
	}
	return specs, nil
}

// suggestRelativePath adds a notice if a path seems to start at the first root
// and not at cwd, since git would then report no changes and no history. The path
// is not corrected, because it could also name a deleted file.
func (s *session) suggestRelativePath(names []string) {
	for _, name := range names {
		meant, err := s.client.roots.ResolveEntry(name)
		if err != nil || !s.base.Contains(meant) || meant.CheckRead() != nil {
			continue
		}
		taken, err := s.resolve(name)
		if err != nil || taken.Abs == meant.Abs {
			continue
		}
		_, takenAbsent := taken.Lstat()
		if _, meantAbsent := meant.Lstat(); takenAbsent != nil && meantAbsent == nil {
			rel, _ := filepath.Rel(s.cwd.Abs, meant.Abs) // both are absolute
			s.notice("Paths start at cwd, where there is no %q. Did you mean %q?", name, rel)
			return
		}
	}
}

func (s *session) resolve(name string) (roots.Path, error) {
	if name != "" && !filepath.IsAbs(name) {
		name = s.cwd.Abs + "/" + name
	}
	return s.client.roots.ResolveEntry(name)
}

// literal returns pathspecs that match exactly the named files.
func literal(names []string) (specs []string) {
	for _, name := range names {
		specs = append(specs, ":(literal)"+name)
	}
	return specs
}

// maxPathspecs bounds how many pathspecs go on one command line.
const maxPathspecs = 2000

// excluding returns specs, extended to leave out the named files.
func excluding(specs, names []string) ([]string, error) {
	if len(names) == 0 {
		return specs, nil
	}
	if len(names) > maxPathspecs {
		return nil, fault.New(fault.TooLarge, "this takes in more than %d hidden files", maxPathspecs).Next("Name paths that leave them out.")
	}
	specs = slices.Clone(specs)
	if len(specs) == 0 {
		specs = []string{"."}
	}
	for _, name := range names {
		specs = append(specs, ":(exclude,literal)"+name)
	}
	return specs, nil
}

func (s *session) noteHidden(count int) {
	if count > 0 {
		s.notice("Hidden files left out: %d.", count)
	}
}
