package clone

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// Git is the host's git, with the user's own settings. It never prompts.
type Git struct{ Limits program.Limits }

func (g Git) call(dir string, args ...string) program.Call {
	return program.Call{Path: "git", Args: args, Dir: dir, Limit: g.Limits.Query, Env: []string{
		"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh",
	}}
}

// output returns what git prints, or "" if git fails or is not installed.
func (g Git) output(ctx context.Context, dir string, args ...string) string {
	result, _ := program.Capture(ctx, g.call(dir, args...))
	return result.Text()
}

// neutralDir returns a directory that is outside any repository, so git reads only the user's
// own settings there.
func neutralDir() string { return filepath.VolumeName(os.TempDir()) + string(filepath.Separator) }

// Identity is the author of commits. Either field may be empty.
type Identity struct{ Name, Email string }

// Identity returns the author that git on this machine would use in a folder. If folder is
// empty, it returns the global one. It only reads settings, so it runs no hook.
func (g Git) Identity(ctx context.Context, folder string) Identity {
	var identity Identity
	for entry := range strings.SplitSeq(g.output(ctx, cmp.Or(folder, neutralDir()), "config", "--null", "--get-regexp", `^user\.(name|email)$`), "\x00") {
		switch key, value, _ := strings.Cut(entry, "\n"); key {
		case "user.name":
			identity.Name = value
		case "user.email":
			identity.Email = value
		}
	}
	return identity
}

// remoteOf returns the URL of a folder's own origin, or "" if it has none.
func (g Git) remoteOf(ctx context.Context, folder string) string {
	// Reading a value with --file runs no command that the file names.
	return g.output(ctx, neutralDir(), "config", "--file", filepath.Join(folder, ".git", "config"), "--get", "remote.origin.url")
}

// Credential returns the user's login for a source's origin, as `git credential`
// writes it.
func (g Git) Credential(ctx context.Context, source Source) ([]byte, error) {
	var address string
	if source.Origin != nil {
		address = cmp.Or(source.Origin.withLogin, source.Origin.URL)
	} else {
		address = g.remoteOf(ctx, source.Folder)
	}
	if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") || strings.ContainsAny(address, "\r\n") {
		return nil, fault.New(fault.InvalidArgument, "--git-credentials lends an HTTPS login, and the origin is %q", WithoutLogin(address)).
			Next("Use the repository's https:// URL, or leave the flag out.")
	}
	result, err := g.fillCredential(ctx, address)
	if err == nil && result.Code != 0 {
		err = fault.New(fault.NotFound, "git has no saved login for %s", WithoutLogin(address)).
			Next("Fetch from it once on this machine with a credential helper set, then try again.")
	}
	return result.Stdout, err
}

func (g Git) fillCredential(ctx context.Context, address string) (program.Result, error) {
	call := g.call(neutralDir(), "credential", "fill")
	call.Stdin = strings.NewReader("url=" + address + "\n\n")
	return program.Capture(ctx, call)
}

// Login returns the user's saved login for a URL, or an empty password if there is none.
func (g Git) Login(ctx context.Context, address string) (user, password string) {
	result, _ := g.fillCredential(ctx, address) // A failure prints nothing.
	for line := range strings.Lines(string(result.Stdout)) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "="); key {
		case "username":
			user = value
		case "password":
			password = value
		}
	}
	return user, password
}

// Remote returns the URL of the repository that a source is or comes from, with no login, or "" if it has none.
func (s Store) Remote(ctx context.Context, source Source) string {
	if source.Folder == "" {
		return source.Origin.URL
	}
	// The settings of one of hostctl's clones are the agent's to change.
	if origin := s.OriginOf(source.Folder); origin != nil && !filepath.IsAbs(origin.URL) {
		return origin.URL
	} else if origin != nil {
		source.Folder = origin.URL
	}
	return WithoutLogin(s.Git.remoteOf(ctx, cmp.Or(topOf(source.Folder), source.Folder)))
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// Reachable returns those of the commits that an origin on this machine holds
// under some ref, as it does once they have been fetched. If git fails, it returns none.
func (g Git) Reachable(ctx context.Context, origin Origin, commits []string) map[string]bool {
	// The hashes come from a workspace, and git would also take options on its input.
	commits = slices.DeleteFunc(slices.Clone(commits), func(commit string) bool { return !commitHash.MatchString(commit) })
	if !filepath.IsAbs(origin.URL) || len(commits) == 0 {
		return nil
	}
	revList := func(args ...string) ([]string, bool) {
		call := g.call(origin.URL, append([]string{"rev-list", "--ignore-missing", "--stdin"}, args...)...)
		// An agent may have changed the origin's settings, which can name a command that fetches missing commits.
		call.Env = append(call.Env, "GIT_ALLOW_PROTOCOL=none")
		call.Stdin = strings.NewReader(strings.Join(commits, "\n") + "\n")
		result, err := program.Capture(ctx, call)
		return strings.Fields(result.Text()), err == nil && result.Code == 0
	}
	present, listed := revList("--no-walk")
	dangling, walked := revList("--not", "--all")
	if !listed || !walked {
		return nil
	}
	reachable := map[string]bool{}
	for _, commit := range present {
		reachable[commit] = true
	}
	for _, commit := range dangling {
		delete(reachable, commit)
	}
	return reachable
}
