package roots

import (
	"cmp"
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/fault"
)

// maxLinks is the kernel's own bound on the links in one path.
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

	// links are the other names by which the client reached it, one for each
	// symbolic link on the way. A rule on any of them holds as well.
	links []string
}

// String gives the absolute form.
func (p Path) String() string { return p.Abs }

// Name is the last element, and "." for a root.
func (p Path) Name() string { return path.Base(p.Rel) }

// Parent is the directory that holds p. A root is its own parent.
func (p Path) Parent() Path {
	rel := path.Dir(p.Rel)
	return Path{Root: p.Root, Rel: rel, Abs: path.Join(p.Root.Dir, rel)}
}

// Join gives the path of rel, a clean relative path below p such as a
// directory listing or git yields. It resolves nothing; a client's text goes
// through Resolve.
func (p Path) Join(rel string) Path {
	child := Path{Root: p.Root, Abs: strings.TrimSuffix(p.Abs, "/") + "/" + rel}
	child.Rel, _ = Below(p.Root.Dir, child.Abs)
	return child
}

// Contains reports whether other is p or lies below it.
func (p Path) Contains(other Path) bool { return Within(p.Abs, other.Abs) }

// Follow resolves p afresh, and so gives the target of a link.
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
	start, written := s.start(name)
	rest, ambiguous := respell(start, written, followLast)
	end, links, err := follow(start, rest, followLast)
	err = cmp.Or(err, ambiguous)
	for _, root := range s.roots {
		rel, ok := Below(root.Dir, end)
		switch {
		case !ok:
			continue
		case s.rules.inState(end):
			return Path{}, fault.New(Hidden, "%s is in Bulkhead's own state directory", name).
				Next("Tools cannot reach it; choose another path.")
		case err != nil:
			return Path{}, Explain("resolve", name, err)
		}
		return Path{Root: root, Rel: rel, Abs: end, Respelled: rest != written, links: links}, nil
	}
	// One answer for everything outside, so that nothing is learnt about it.
	how := "is"
	if len(links) > 0 {
		how = "leads through a symbolic link to a place"
	}
	return Path{}, fault.New(Outside, "%s %s outside the allowed directories", name, how).
		Next("Use a path under %s, or start the agent with another --root.", strings.Join(s.dirs, ", "))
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
			Next("Use the path as the container sees it; list_allowed_directories shows where the workspace is.")
	}
	return nil
}

// start splits name into a directory that is known to be real and the rest.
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

// follow walks rest from the real directory at, as the kernel would, and
// returns where it ends and the name that it had at each link. Elements that
// do not exist are taken as written. After an error, end is where it stopped.
func follow(at, rest string, followLast bool) (end string, links []string, err error) {
	for rest != "" {
		var element string
		element, rest, _ = strings.Cut(rest, "/")
		rest = strings.TrimLeft(rest, "/")
		at = path.Join(at, element)
		if element == "" || element == "." || element == ".." || rest == "" && !followLast {
			continue
		}
		target, err := os.Readlink(at)
		switch {
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT):
			continue
		case err != nil:
			return at, links, err
		case len(links) == maxLinks:
			return at, links, unix.ELOOP
		}
		links = append(links, path.Join(at, rest))
		if at = path.Dir(at); path.IsAbs(target) {
			at = "/"
		}
		rest = target + "/" + rest
	}
	return at, links, nil
}
