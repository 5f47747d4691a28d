package clone

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/program"
)

// Git is the host's git, with the user's own settings. It never prompts.
type Git struct{ Limits program.Limits }

func (g Git) call(dir string, args ...string) program.Call {
	return program.Call{Path: "git", Args: args, Dir: dir, Limit: g.Limits.Query, Env: []string{
		"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh",
	}}
}

func (g Git) must(ctx context.Context, dir string, args ...string) error {
	call := g.call(dir, args...)
	call.Limit = g.Limits.Build
	result, err := program.Capture(ctx, call)
	if err == nil && result.Code != 0 {
		err = fault.New(program.Failed, "`git %s` failed: %s", args[0], result.Complaint).Next("Fix that and try again.")
	}
	return err
}

// value returns what git prints, which is nothing if it fails or is absent.
func (g Git) value(ctx context.Context, dir string, args ...string) string {
	result, _ := program.Capture(ctx, g.call(dir, args...))
	return result.Text()
}

// outside is a directory in which git finds no project's settings.
func outside() string { return filepath.VolumeName(os.TempDir()) + string(filepath.Separator) }

// Identity returns the user's name and email. Either may be empty.
func (g Git) Identity(ctx context.Context) (name, email string) {
	for entry := range strings.SplitSeq(g.value(ctx, outside(), "config", "--null", "--get-regexp", `^user\.(name|email)$`), "\x00") {
		if key, value, _ := strings.Cut(entry, "\n"); key == "user.name" {
			name = value
		} else if key == "user.email" {
			email = value
		}
	}
	return name, email
}

// Credential returns the user's login for a source's origin, as `git credential`
// writes it.
func (g Git) Credential(ctx context.Context, source Source) ([]byte, error) {
	var address string
	if source.Origin != nil {
		address = cmp.Or(source.Origin.given, source.Origin.URL)
	} else {
		// Reading one value from a named file runs nothing that the file asks for.
		address = g.value(ctx, outside(), "config", "--file", filepath.Join(source.Folder, ".git", "config"), "--get", "remote.origin.url")
	}
	if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") || strings.ContainsAny(address, "\r\n") {
		return nil, fault.New(fault.InvalidArgument, "--git-credentials lends an HTTPS login, and the origin is %q", WithoutLogin(address)).
			Next("Use the repository's https:// URL, or leave the flag out.")
	}
	call := g.call(outside(), "credential", "fill")
	call.Stdin = strings.NewReader("url=" + address + "\n\n")
	result, err := program.Capture(ctx, call)
	if err == nil && result.Code != 0 {
		err = fault.New(fault.NotFound, "git has no saved login for %s", WithoutLogin(address)).
			Next("Fetch from it once on this machine with a credential helper set, then try again.")
	}
	return result.Stdout, err
}

// Has reports whether an origin on this machine holds a commit under some ref,
// as it does once the workspace's work has been fetched.
func (g Git) Has(ctx context.Context, origin Origin, commit string) bool {
	if !filepath.IsAbs(origin.URL) {
		return false
	}
	// The origin may have an agent of its own, and its settings could name a
	// command with which to fetch a commit that it lacks.
	call := g.call(origin.URL, "for-each-ref", "--count=1", "--contains="+commit)
	call.Env = append(call.Env, "GIT_ALLOW_PROTOCOL=none")
	result, err := program.Capture(ctx, call)
	return err == nil && result.Text() != ""
}
