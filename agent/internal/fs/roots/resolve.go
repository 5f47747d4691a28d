package roots

import (
	"cmp"
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/internal/fault"
)

// maxLinks is the kernel's limit on the symbolic links in one path.
const maxLinks = 40

// Path is a place inside a root. It need not exist. When it was resolved, no
// directory on the way to it was a symbolic link.
type Path struct {
	Root *Root
	// Rel is relative to Root.Dir, and "." for the root itself.
	Rel string
	Abs string
	// Respelled is set when a name on the way does not exist as the client spelt
	// it, and the existing name that looks the same was taken instead.
	Respelled bool

	// links are the other names by which the client reached it, one for each symbolic link on
	// the way. A rule that matches any of them applies to the path.
	links []string
}

// String gives the path as clients see it, which is absolute except in a Relative view.
func (p Path) String() string {
	if p.Root == nil {
		return p.Abs
	}
	return p.Root.set.Show(p.Abs)
}

// Name is the last element, and "." for a root.
func (p Path) Name() string { return path.Base(p.Rel) }

// Parent is the directory that holds p. A root is its own parent.
func (p Path) Parent() Path {
	rel := path.Dir(p.Rel)
	return Path{Root: p.Root, Rel: rel, Abs: path.Join(p.Root.Dir, rel)}
}

// Join gives the path of rel below p. rel must be clean and relative, as the names from a
// directory listing or from git are. Join follows no links, so a client's text must go through
// Resolve instead.
func (p Path) Join(rel string) Path {
	child := Path{Root: p.Root, Abs: strings.TrimSuffix(p.Abs, "/") + "/" + rel}
	child.Rel, _ = Below(p.Root.Dir, child.Abs)
	return child
}

// Contains reports whether other is p or lies below it.
func (p Path) Contains(other Path) bool { return Within(p.Abs, other.Abs) }

// Follow resolves p again, and so gives the target if p is a link.
func (p Path) Follow() (Path, error) { return p.Root.set.Resolve(p.Abs) }

// Resolve turns a client's name into a Path, following every symbolic link. A
// relative name starts at the first directory, and a missing name stands for
// its lookalike. It refuses what lies outside the roots or in the state
// directory; CheckRead and CheckWrite apply the rest of the policy.
func (s *Set) Resolve(name string) (Path, error) { return s.resolve(name, true) }

// ResolveEntry is Resolve, except that the last name is taken exactly, and a
// link there is not followed. It suits calls that move, delete or describe an entry.
func (s *Set) ResolveEntry(name string) (Path, error) { return s.resolve(name, false) }

// ResolveDir resolves a directory to work in, which must exist, open and not
// be hidden. An empty name is the first directory.
func (s *Set) ResolveDir(name string) (Path, error) {
	p, err := s.Resolve(cmp.Or(name, "."))
	if err == nil {
		err = p.CheckRead()
	}
	if err != nil {
		return Path{}, err
	}
	dir, err := p.OpenDir()
	if err == nil {
		err = dir.Close()
	}
	return p, Explain("work in", p.Abs, err)
}

func (s *Set) resolve(name string, followLast bool) (Path, error) {
	if err := checkName(name); err != nil {
		return Path{}, err
	}
	start, rest := s.start(name)
	found, err := follow(start, rest, followLast)
	respelled := rest
	if found.missing && err == nil {
		if respelled, err = respell(start, rest, followLast); respelled != rest {
			found, err = follow(start, respelled, followLast)
		}
	}
	if root := s.rootOf(found.end); root != nil {
		rel, _ := Below(root.Dir, found.end)
		switch {
		case s.rules.inState(found.end):
			return Path{}, fault.New(Hidden, "%s is in Bulkhead's own state directory", name).
				Next("Tools cannot reach it; choose another path.")
		case err != nil:
			return Path{}, Explain("resolve", name, err)
		}
		return Path{Root: root, Rel: rel, Abs: found.end, Respelled: respelled != rest, links: found.links}, nil
	}
	// Every path outside the roots gets the same answer, so that a client learns nothing about
	// it.
	how := "is"
	if len(found.links) > 0 {
		how = "leads through a symbolic link to a place"
	}
	return Path{}, fault.New(Outside, "%s %s outside the allowed directories", name, how).
		Next("Use a path under %s, or start the agent with another %s.", strings.Join(s.dirs, ", "), RootSetting)
}

// The time to check a path grows with the square of its depth. So in a list, each path may
// have ordinaryDepth levels, and they share maxExtraDepth more. Any one path fits.
const (
	ordinaryDepth = 50
	maxExtraDepth = 5000
)

// CheckList refuses a client's list of paths if it would take too long to resolve and check.
func CheckList(names []string) error {
	extra := 0
	for _, name := range names {
		// A name that is too long is refused by itself, at no cost.
		if len(name) < unix.PathMax {
			extra += max(0, strings.Count(name, "/")+1-ordinaryDepth)
		}
	}
	if extra > maxExtraDepth {
		return fault.New(fault.TooLarge, "the paths are nested too deeply: beyond the first %d levels of each, they have %d in all, and the limit is %d", ordinaryDepth, extra, maxExtraDepth).
			Next("Name a directory that holds them, or split them over several calls.")
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "":
		return fault.New(fault.InvalidArgument, "the path is empty").Next(`Name a file or directory; "." is the workspace.`)
	case len(name) >= unix.PathMax:
		return fault.New(fault.InvalidArgument, "the path is %d bytes long", len(name)).Next("Use one under %d bytes.", unix.PathMax)
	case strings.ContainsRune(name, 0):
		return fault.New(fault.InvalidArgument, "the path %q holds a NUL byte", name).Next("Remove it.")
	case len(name) > 2 && (name[1:3] == `:\` || name[1:3] == ":/"), strings.HasPrefix(name, "file://"):
		return fault.New(fault.InvalidArgument, "%s is not a Linux path", name).
			Next("Use the path as the container sees it; %s shows where the workspace is.", ListRoots)
	}
	return nil
}

// start splits name into a directory that is known to hold no link, and the rest.
func (s *Set) start(name string) (dir, rest string) {
	if name == "~" || strings.HasPrefix(name, "~/") {
		// Taken literally, this would make a directory called ~.
		home, _ := os.UserHomeDir()
		name = "/" + home + name[1:]
	}
	if !path.IsAbs(name) {
		return s.dirs[0], name
	}
	for _, root := range s.roots {
		if rest, ok := Below(root.Dir, name); ok {
			return root.Dir, rest
		}
	}
	return "/", name
}

// route says where a path leads once its symbolic links are followed, and which links those were.
type route struct {
	// end is where the path leads, or after an error where it stopped.
	end string
	// links has the whole path as it stood at each symbolic link.
	links []string
	// missing is set if a name on the way does not exist.
	missing bool
}

// follow walks rest from the directory dir, which has no link in it, as the kernel
// would. Names that do not exist are taken as they are written.
func follow(dir, rest string, followLast bool) (route, error) {
	r := route{end: dir}
	for rest != "" {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		r.end = path.Join(r.end, element)
		if element == "" || element == "." || element == ".." || rest == "" && !followLast {
			continue
		}
		target, err := os.Readlink(r.end)
		switch {
		case errors.Is(err, unix.EINVAL): // It is not a link.
			continue
		case errors.Is(err, unix.ENOENT):
			r.missing = true
			continue
		case err != nil:
			return r, err
		case len(r.links) == maxLinks:
			return r, unix.ELOOP
		}
		r.links = append(r.links, path.Join(r.end, rest))
		if r.end = path.Dir(r.end); path.IsAbs(target) {
			r.end = "/"
		}
		rest = target + "/" + rest
	}
	return r, nil
}
