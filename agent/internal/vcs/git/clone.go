package git

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/internal/fault"
)

// Clone clones source, a URL or a repository inside the roots, into a
// directory. The directory's name defaults to the source's.
func (c *Client) Clone(ctx context.Context, call Call, source, into string) (Output, error) {
	cwd, err := c.roots.ResolveDir(call.Dir)
	if err != nil {
		return Output{}, err
	}
	s := c.newSession(ctx, call, writing, repository{base: cwd, cwd: cwd})
	name := strings.TrimSuffix(strings.TrimRight(source, "/"), "/.git")
	name = strings.TrimSuffix(path.Base(name[strings.LastIndexByte(name, ':')+1:]), ".git")
	if source, err = s.checkSource(source); err != nil {
		return Output{}, err
	}
	target, err := s.resolveFollowing(cmp.Or(into, name))
	if err == nil {
		err = target.CheckWrite()
	}
	if err != nil {
		return Output{}, err
	}
	lock := c.stateOf(target.Abs + "/.git").lock
	if err := lock.Acquire(ctx, maxReaders); err != nil {
		return Output{}, err
	}
	defer lock.Release(maxReaders)

	defer checkpoint.Watch(ctx, "git clone into "+target.Rel)() // the URL is left out, since it may hold a password
	var text string
	if s.installed() {
		// Without --no-local, git copies a local source's files and follows its links.
		text, err = s.run(slices.Concat([]string{"clone", "--no-local"}, s.trustSource(source), []string{"--", source, target.Abs})...)
	} else {
		text, err = s.builtinClone(source, target)
	}
	if err == nil {
		s.cloneSubmodules(target, 0)
	}
	return Output{Text: text, Notices: s.notices}, err
}

// trustSource returns the option that lets git read a local source that is
// trusted but belongs to another user.
func (s *session) trustSource(source string) []string {
	if found, ok := layoutAt(source); ok && filepath.IsAbs(source) && found.needsTrust(s.client.roots) {
		settings := []string{"safe.directory=" + source, "safe.directory=" + source + "/.git", "safe.directory=" + found.gitDir}
		return []string{"--upload-pack=" + gitCommandLine("upload-pack", settings)}
	}
	return nil
}

// resolveFollowing is resolve, except that it also follows a symbolic link at the end.
func (s *session) resolveFollowing(name string) (roots.Path, error) {
	entry, err := s.resolve(name)
	if err != nil {
		return entry, err
	}
	return s.client.roots.Resolve(entry.Abs)
}

// checkSource refuses a source that may not be cloned. It returns a URL as it is, and a local source as its real path.
func (s *session) checkSource(source string) (string, error) {
	invalid := fault.New(fault.InvalidArgument, "the url is not one that may be cloned").
		Next("Give an https://, http://, ssh:// or git:// URL, user@host:path, or the path of a repository inside the roots.")
	if source == "" || source[0] == '-' || strings.ContainsFunc(source, unicode.IsControl) {
		return "", invalid
	}
	if name, local := localPath(source); local {
		found, err := s.resolveFollowing(name)
		if err != nil {
			return "", err
		}
		// If the path does not exist, git tries variants of it, such as PATH.git.
		if _, err := s.client.roots.ResolveDir(found.Abs); err != nil {
			return "", err
		}
		if repo, isWorkTree := layoutAt(found.Abs); !isWorkTree && !found.IsGitDir() {
			return "", cmp.Or[error](repo.brokenLink(), fault.New(NotRepository, "%s is not the top of a repository", found.Abs).Next("Give the directory that holds .git."))
		}
		return found.Abs, nil
	}
	if !strings.Contains(source, "://") {
		host, rest, _ := strings.Cut(source, ":")
		if strings.HasPrefix(rest, ":") || strings.HasPrefix(rest, "-") || strings.Contains(host, "@-") { // HELPER::ADDRESS runs a program
			return "", invalid
		}
		return source, nil
	}
	u, err := url.Parse(source)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git"}, u.Scheme) || !strings.HasPrefix(source, u.Scheme+"://") ||
		u.Host == "" || u.Host[0] == '-' || strings.HasPrefix(u.User.Username(), "-") {
		return "", invalid
	}
	return source, nil
}

// localPath returns the directory that a remote's URL names, if it names one. Like
// git, it reads a colon before the first slash as host:path.
func localPath(source string) (string, bool) {
	if rest, ok := strings.CutPrefix(source, "file://"); ok {
		if decoded, err := url.PathUnescape(rest); err == nil {
			rest = decoded
		}
		return rest[max(0, strings.IndexByte(rest, '/')):], true
	}
	before, _, hasColon := strings.Cut(source, ":")
	return source, !hasColon || strings.Contains(before, "/")
}
