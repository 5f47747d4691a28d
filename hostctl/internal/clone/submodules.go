package clone

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"bulkhead/hostctl/internal/program"
)

// cloneSubmodules fills in the submodules of a new clone. They are cloned one by one, because
// git checks out none if one fails. A failure gets only a warning, since the clone is still of use.
func (s Store) cloneSubmodules(ctx context.Context, folder string, origin Origin, progress io.Writer) error {
	listed := s.Git.output(ctx, folder, "config", "--file", ".gitmodules", "--null", "--get-regexp", `^submodule\..*\.path$`)
	if listed == "" {
		return nil
	}
	// A URL such as ../lib.git is relative to the server, which a local origin knows as its own origin.
	base := origin.URL
	if filepath.IsAbs(base) {
		base = cmp.Or(WithoutLogin(s.Git.remoteOf(ctx, base)), base)
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(listed, "\x00"), "\x00") {
		_, path, _ := strings.Cut(entry, "\n")
		failure, err := s.cloneSubmodule(ctx, folder, base, path)
		if err != nil {
			return err
		}
		if failure != "" {
			fmt.Fprintf(progress, "The submodule %q was not cloned: %q. Run `git submodule update --init --recursive` in the workspace to try again.\n", path, failure)
		}
	}
	// Each submodule records what it began with, so that this does not count as unpushed work.
	return s.Git.run(ctx, folder, "submodule", "foreach", "--recursive",
		"git", "fetch", "--no-tags", "--no-recurse-submodules", ".", "refs/tags/*:"+ClonedTags+"/*", "HEAD:"+ClonedTags+"/HEAD")
}

// cloneSubmodule clones the submodule at path and those inside it. If git fails, failure is its message.
func (s Store) cloneSubmodule(ctx context.Context, folder, base, path string) (failure string, err error) {
	for _, args := range [][]string{
		{"-c", "remote.origin.url=" + base, "submodule", "init"},
		{"-c", "core.autocrlf=false", "-c", "core.eol=lf", "submodule", "update", "--init", "--recursive", "--checkout"},
	} {
		call := s.Git.call(folder, append(args, "--", ":(literal)"+path)...)
		// The repository chooses these URLs. With file, it could copy in any repository on this machine.
		call.Env = append(call.Env, "GIT_ALLOW_PROTOCOL=git:http:https:ssh")
		call.Limit = s.Git.Limits.Build
		if result, err := program.Capture(ctx, call); err != nil || result.Code != 0 {
			return result.ErrorSummary, err
		}
	}
	return "", nil
}
