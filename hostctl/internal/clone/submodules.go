package clone

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"bulkhead/internal/fault"
)

// submodule is an entry of .gitmodules. An agent or a stranger may have written that file, so its
// URL must never make hostctl fetch something that only the user can read.
type submodule struct {
	// parent is the new clone that it belongs to.
	parent     repository
	name, path string
}

func submodulesOf(ctx context.Context, parent repository) (submodules []submodule) {
	for _, entry := range splitNUL(parent.lookUp(ctx, "config", "--file", ".gitmodules", "--null", "--get-regexp", `^submodule\..*\.path$`)) {
		key, path, _ := strings.Cut(entry, "\n")
		submodules = append(submodules, submodule{parent, strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path"), path})
	}
	return submodules
}

func (m submodule) pathspec() string { return ":(literal)" + m.path }

// update clones the submodule and checks it out.
func (m submodule) update(ctx context.Context, options ...string) error {
	args := append([]string{"submodule", "update", "--init", "--checkout"}, options...)
	return m.parent.withConfig("core.autocrlf=false", "core.eol=lf").run(ctx, append(args, "--", m.pathspec())...)
}

// cloneSubmodules fills in the submodules of a new clone. They are cloned one by one, because
// git checks out none if one fails. A failure gets only a warning, since the clone is still of use.
func (s Store) cloneSubmodules(ctx context.Context, clone repository, origin Origin, scratch string, progress io.Writer) error {
	submodules := submodulesOf(ctx, clone)
	if len(submodules) == 0 {
		return nil
	}
	if filepath.IsAbs(origin.URL) {
		s.copySubmodules(ctx, submodules, origin, "", progress)
	} else {
		for _, m := range submodules {
			m.parent = m.parent.withoutLogins(scratch)
			if err := m.update(ctx, "--recursive"); err != nil {
				fmt.Fprintf(progress, "The submodule %q was left out, since submodules are fetched without your logins: %q. "+
					"If you trust it, run `git clone --recurse-submodules` yourself and make the workspace from that folder.\n", m.path, fault.Cause(err))
			}
		}
	}
	// Each submodule records what it began with, so that this does not count as unpushed work.
	return clone.run(ctx, "submodule", "foreach", "--recursive",
		"git", "fetch", "--no-tags", "--no-recurse-submodules", ".", "refs/tags/*:"+ClonedTags+"/*", "HEAD:"+ClonedTags+"/HEAD")
}

// withoutLogins hides the user's git settings, credential helpers and .netrc, by making home the
// home folder. It allows neither SSH, which would use their keys, nor paths on this machine.
func (r repository) withoutLogins(home string) repository {
	r = r.withEnv("HOME="+home, "USERPROFILE="+home, "XDG_CONFIG_HOME="+home, "NETRC="+os.DevNull,
		"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=",
		"GIT_ASKPASS=", "SSH_ASKPASS=", "SSH_AUTH_SOCK=", "GIT_ALLOW_PROTOCOL=git:http:https")
	if os.Getenv("GIT_SSL_CERT") != "" {
		r = r.withEnv("GIT_SSL_CERT=" + os.DevNull)
	}
	return r
}

// copySubmodules clones submodules, and those inside them, from the user's checkout at origin.URL.
// It uses no network. The prefix is the path of that checkout in the project.
func (s Store) copySubmodules(ctx context.Context, submodules []submodule, origin Origin, prefix string, progress io.Writer) {
	for _, m := range submodules {
		inner, name := origin, path.Join(prefix, m.path)
		inner.URL = filepath.Join(origin.URL, m.path)
		if err := s.copySubmodule(ctx, m, origin.URL); err != nil {
			fmt.Fprintf(progress, "The submodule %q was left out: %q. To have it, run `git submodule update --init --recursive` "+
				"in your repository, and make the workspace again.\n", name, fault.Cause(err))
			continue
		}
		if origin.withChanges && s.Git.at(inner.URL).lookUp(ctx, "status", "--porcelain", "--ignore-submodules=dirty") != "" {
			fmt.Fprintf(progress, "Your uncommitted changes inside the submodule %q were not copied.\n", name)
		}
		s.copySubmodules(ctx, submodulesOf(ctx, s.Git.at(filepath.Join(m.parent.dir, m.path))), inner, name, progress)
	}
}

// copySubmodule clones one submodule from the place where the user has it in checkout.
func (s Store) copySubmodule(ctx context.Context, m submodule, checkout string) error {
	source := filepath.Join(checkout, m.path)
	own := s.Git.at(checkout)
	resolved, _ := Resolve(source) // A folder that is missing equals nothing.
	// A repository that only happens to lie at this path, or that a link leads to, is not the user's submodule.
	if !filepath.IsLocal(m.path) || resolved != source || topOf(source) != source ||
		!strings.HasSuffix(own.lookUp(ctx, "ls-files", "-z", "--stage", "--", m.pathspec()), " 0\t"+m.path+"\x00") {
		return errors.New("you have not checked it out")
	}
	gitDir := filepath.FromSlash(s.Git.at(source).lookUp(ctx, "rev-parse", "--absolute-git-dir"))
	parentDir := filepath.FromSlash(own.lookUp(ctx, "rev-parse", "--absolute-git-dir"))
	if (!IsWithin(gitDir, source) && !IsWithin(gitDir, parentDir)) || !holdsAllItsObjects(gitDir) {
		return errors.New("its git data lies outside your repository")
	}

	// With a plain path in place of this URL, git would share its files with the user's through hard links.
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(source), "/")}
	key := "submodule." + m.name + ".url"
	m.parent = m.parent.withEnv("GIT_ALLOW_PROTOCOL=file", "GIT_LFS_SKIP_SMUDGE=1").withConfig("protocol.version=2")
	if err := m.parent.run(ctx, "config", "--", key, address.String()); err != nil {
		return err
	}
	if err := m.update(ctx); err != nil {
		return err
	}
	// In the workspace, the submodule's origin is the server that the user's own has.
	if server := WithoutLogin(s.Git.at(source).lookUp(ctx, "config", "--local", "--get", "remote.origin.url")); server != "" {
		return errors.Join(m.parent.run(ctx, "config", "--", key, server),
			s.Git.at(filepath.Join(m.parent.dir, m.path)).run(ctx, "remote", "set-url", "--", "origin", server))
	}
	return nil
}
