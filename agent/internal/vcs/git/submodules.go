package git

import (
	"net/url"
	"path/filepath"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/internal/fault"
)

// maxNesting bounds submodules within submodules, which can form a loop.
const maxNesting = 8

// restrictSubmodules overrides the programs that submodules name. Before git
// changes a repository, it asks each submodule for its status under that
// submodule's own config.
func (s *session) restrictSubmodules(outer layout, depth int) error {
	if depth > maxNesting {
		return fault.New(Refused, "submodules are nested more than %d deep", maxNesting).Next("Give the inner repository as cwd.")
	}
	paths, err := s.submodulePaths(outer)
	if err != nil {
		return err
	}
	for _, name := range paths {
		top := filepath.Join(outer.top, name)
		if !exists(top + "/.git") {
			continue
		}
		settings, err := s.listSettings("--git-dir=" + top + "/.git")
		if err == nil {
			err = s.overrides.add(settings, s.access)
		}
		if inner, populated := layoutAt(top); err == nil && populated {
			err = s.restrictSubmodules(inner, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cloneSubmodules fills in the submodules of a new clone at top. One that fails
// gets a notice, since the clone is of use without it.
func (s *session) cloneSubmodules(top roots.Path, depth int) {
	found, ok := layoutAt(top.Abs)
	if !ok || !exists(top.Abs+"/.gitmodules") {
		return
	}
	if !s.installed() || depth >= maxNesting {
		s.notice("The submodules of %s were not cloned: that needs git, and stops %d levels deep.", top.Abs, maxNesting)
		return
	}
	clone := s.client.newSession(s.ctx, s.call, writing, repository{layout: found, base: top, cwd: top})
	clone.overrides.settings = []string{"protocol.file.allow=always"} // initSubmodules checks each path
	paths, err := clone.submodulePaths(found)
	if err == nil {
		err = clone.initSubmodules()
	}
	s.notices = append(s.notices, clone.notices...)
	if err != nil {
		s.notice("The submodules of %s were not cloned: %v", top.Abs, err)
		return
	}
	for _, path := range paths {
		if _, err := clone.run("submodule", "update", "--", ":(literal)"+path); err != nil {
			s.notice("The submodule %q was not cloned: %v", path, err)
		} else {
			s.cloneSubmodules(top.Join(path), depth+1)
		}
	}
}

// initSubmodules registers the submodules, and turns off each one whose URL
// Clone would refuse. Git's own --recurse-submodules would follow any URL that
// the repository names, even to a path outside the roots.
func (s *session) initSubmodules() error {
	if _, err := s.run("submodule", "init"); err != nil {
		return err
	}
	settings, err := s.listSettings()
	for _, setting := range settings {
		pattern, stem := setting.parts()
		if err != nil || !setting.own || pattern != "submodule.*.url" {
			continue
		}
		if source, refused := s.checkSource(setting.value); refused != nil {
			s.notice("The submodule %q was not cloned: %v.", strings.TrimPrefix(stem, "submodule."), fault.Cause(refused))
			_, err = s.run("config", stem+".update", "none")
		} else if filepath.IsAbs(source) {
			// Given a plain path, git would copy the source's files and follow its links.
			_, err = s.run("config", setting.key, (&url.URL{Scheme: "file", Path: source}).String())
		}
	}
	return err
}

func (s *session) submodulePaths(repo layout) ([]string, error) {
	var links gitlinks
	err := s.stream(&links, "-C", repo.top, "--git-dir="+repo.gitDir, "--work-tree="+repo.top, "ls-files", "--stage", "-z")
	return links.paths, err
}
