package clone

import (
	"context"
	"io"
	"path"
	"path/filepath"
	"strings"

	"bulkhead/internal/fault"
)

// DiffFormat is a way to print a change.
type DiffFormat int

// The formats.
const (
	// Patch is for `git apply`, so it includes binary files.
	Patch DiffFormat = iota
	// Readable is a patch for a person, which only names binary files.
	Readable
	// Stat counts the changed lines of each file.
	Stat
)

var diffOptions = map[DiffFormat][]string{Patch: {"--patch", "--binary"}, Readable: {"--patch"}, Stat: {"--stat", "--summary"}}

// Diff writes the net change since the starting point. It may hold any bytes that the workspace chose.
func (w *Work) Diff(ctx context.Context, to io.Writer, format DiffFormat, paths []string) error {
	repository := w.repository
	if format != Patch {
		repository = repository.withConfig("core.quotePath=false")
	}
	args := append([]string{"diff-tree", "-r", "--find-renames", "--ignore-submodules=none"}, diffOptions[format]...)
	args = append(args, w.baseline.record.Start.Tree, w.snapshot.Tree, "--")
	return repository.stream(ctx, nil, to, append(args, paths...)...)
}

// Pathspecs makes the paths that a user typed relative to the top of the project. Inside the
// checkout at top they start from the current folder, as they do for git.
func Pathspecs(top string, typed []string) ([]string, error) {
	prefix := "."
	if here, err := Resolve("."); err == nil && IsWithin(here, top) {
		prefix, _ = filepath.Rel(top, here) // This cannot fail, since here is under top.
	}
	specs := make([]string, len(typed))
	for i, name := range typed {
		spec := path.Join(filepath.ToSlash(prefix), filepath.ToSlash(name))
		switch {
		case strings.HasPrefix(name, ":"):
			spec = name // This is one of git's own forms, such as :!vendor.
		case filepath.IsAbs(name) && IsWithin(name, top):
			spec, _ = filepath.Rel(top, name)
		case name == "" || filepath.IsAbs(name) || !filepath.IsLocal(spec):
			return nil, fault.New(fault.InvalidArgument, "%q is not a path inside the project", name).Next("Give one as `hostctl diff --stat` prints it.")
		}
		specs[i] = filepath.ToSlash(spec)
	}
	return specs, nil
}

// Pager returns the shell command that the user has chosen as git's pager, or "" for none.
func (g Git) Pager(ctx context.Context) string {
	if pager := g.output(ctx, neutralDir(), "var", "GIT_PAGER"); pager != "cat" {
		return pager
	}
	return ""
}
