package clone

import (
	"crypto/rand"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"bulkhead/internal/fault"
)

// Origin is where a clone comes from.
type Origin struct {
	// URL has no password, so it may be shown and stored. For a repository on
	// this machine it is the absolute path.
	URL    string `json:"url"`
	Branch string `json:"branch,omitempty"`
	// withLogin is the URL as the user wrote it.
	withLogin string
	// withChanges means that the clone starts with the uncommitted changes of a local checkout.
	withChanges bool
}

var (
	scheme      = regexp.MustCompile(`^(https?|ssh|git)://[^-/]`)
	scpLike     = regexp.MustCompile(`^(\w[\w.-]*@)?\w[\w.-]+:[^:-]`)
	shorthand   = regexp.MustCompile(`^\w[\w-]*(\.[\w-]+)+/[\w.-]+/[\w./-]+$`)
	validBranch = regexp.MustCompile(`^[^-@\x00-\x20\x7f~^:?*\[\\][^\x00-\x20\x7f~^:?*\[\\]*$`)
)

// Source is what a user named: a folder to use in place, or an origin to clone.
type Source struct {
	// Folder is absolute and has no links in it. It is set for every source on
	// this machine, also one that is to be cloned.
	Folder string
	Origin *Origin
}

// Parse reads a folder's path or a git URL. If a branch is given, even a folder is cloned.
// Transports that can run a command, such as ext::, are refused.
func Parse(source, branch string) (Source, error) {
	if branch != "" && (!validBranch.MatchString(branch) || strings.Contains(branch, "@{") || strings.Contains(branch, "..")) {
		return Source{}, fault.New(fault.InvalidArgument, "%q is not a branch name", branch).Next("Give one such as fix/login.")
	}
	path, isFileURL := strings.CutPrefix(source, "file://")
	if unescaped, err := url.PathUnescape(path); isFileURL && err == nil {
		path = unescaped
	}
	if drivePath := strings.TrimPrefix(path, "/"); isFileURL && filepath.VolumeName(drivePath) != "" {
		path = drivePath // This is a URL such as file:///C:/code.
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		folder, err := Resolve(path)
		if err != nil || (branch == "" && !isFileURL && !isBare(folder)) {
			return Source{Folder: folder}, err
		}
		if _, err := os.Stat(filepath.Join(folder, ".git")); err != nil && branch != "" && !isBare(folder) {
			return Source{}, fault.New(fault.InvalidArgument, "a branch needs a git repository, and %q is not the top of one", source).
				Next("Give the folder that `git rev-parse --show-toplevel` prints.")
		}
		return Source{Folder: folder, Origin: &Origin{URL: folder, Branch: branch, withLogin: folder}}, nil
	}
	if shorthand.MatchString(source) {
		source = "https://" + source
	}
	isURL := scheme.MatchString(source) || (scpLike.MatchString(source) && !strings.Contains(source, "://"))
	if !isURL || strings.ContainsFunc(source, func(r rune) bool { return r <= ' ' }) {
		return Source{}, fault.New(fault.InvalidArgument, "%q is neither a folder nor a git URL", WithoutLogin(source)).
			Next("Give a folder that exists, or a URL that starts with https://, ssh:// or USER@HOST:.")
	}
	return Source{Origin: &Origin{URL: WithoutLogin(source), Branch: branch, withLogin: source}}, nil
}

// ParsePrivate is Parse for a private clone. The source may be any folder of a repository, and the
// clone starts with its uncommitted changes. If branch is empty, a new one is named at random.
func ParsePrivate(source, branch string) (Source, error) {
	if branch == "" {
		branch = "run/" + strings.ToLower(rand.Text()[:6])
	}
	if parsed, err := Parse(source, ""); err == nil && parsed.Origin == nil {
		top := topOf(parsed.Folder)
		if top == "" {
			return Source{}, fault.New(fault.InvalidArgument, "a private clone needs a git repository, and %s is not in one", parsed.Folder).
				Next("Run `git init` there, or work on the folder itself with --in-place.")
		}
		source = top
	}
	parsed, err := Parse(source, branch)
	if err == nil {
		parsed.Origin.withChanges = parsed.Folder != "" && !isBare(parsed.Folder)
	}
	return parsed, err
}

// topOf returns the top of the checkout that holds a folder, or "" if none does. It runs no git.
func topOf(folder string) string {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, ".git")); err == nil {
			return folder
		}
	}
	return ""
}

// IsWithin reports whether path is folder or lies under it.
func IsWithin(path, folder string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// Resolve returns the absolute path of something that exists, with no links in it.
func Resolve(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func isBare(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "objects"))
	return err == nil && strings.HasSuffix(folder, ".git")
}

// SelfContained reports whether a clone of a folder would read only that
// folder. A .git file, a link or an alternate can lead to any other repository.
func SelfContained(folder string) bool {
	repository := filepath.Join(folder, ".git")
	if _, err := os.Lstat(repository); err != nil && isBare(folder) {
		repository = folder
	}
	return holdsAllItsObjects(repository)
}

// holdsAllItsObjects reports whether a git directory has no link or alternate that leads to another.
func holdsAllItsObjects(repository string) bool {
	return filepath.WalkDir(repository, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		inside, _ := filepath.Rel(repository, path) // This cannot fail, since path is under repository.
		switch inside = strings.ToLower(filepath.ToSlash(inside)); {
		case inside == "hooks" && entry.IsDir():
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0, inside == "." && !entry.IsDir(), inside == "commondir", inside == "objects/info/alternates":
			return fs.ErrInvalid
		}
		return nil
	}) == nil
}

var (
	httpLogin = regexp.MustCompile(`^(https?://)[^/]*@`)
	password  = regexp.MustCompile(`^(\w+://[^/:@]*):[^/]*@`)
)

// WithoutLogin removes the password from a URL. From an HTTP URL it also removes the user's
// name, which may be a token.
func WithoutLogin(address string) string {
	return password.ReplaceAllString(httpLogin.ReplaceAllString(address, "$1"), "$1@")
}

// Project returns the repository's name, which is the last part of its URL without ".git".
func (o Origin) Project() string {
	address := strings.TrimSuffix(strings.TrimRight(o.URL, `/\`), ".git")
	return address[strings.LastIndexAny(address, `/\:`)+1:]
}

// Equal reports whether two origins are the same branch of the same repository.
func (o Origin) Equal(other Origin) bool { return o.URL == other.URL && o.Branch == other.Branch }
