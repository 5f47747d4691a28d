package contextscan

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"bulkhead/agent/internal/fs/gitignore"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
)

// ignores are the ignore files at the top of a workspace. They are independent: an exception
// in one does not undo what another ignores. Each is read by its own rules, negation included, so
// that a finding agrees with git and Docker.
type ignores struct {
	gitStyle []*gitignore.Rules
	docker   *dockerRules
	count    int
}

// dockerRules has a lock because the matcher compiles its patterns on first use.
type dockerRules struct {
	sync.Mutex
	*patternmatcher.PatternMatcher
}

func loadIgnores(top roots.Path) (i ignores) {
	dir, err := top.OpenDir()
	if err != nil {
		return i // The walk will report it.
	}
	defer dir.Close()
	read := func(name string) *gitignore.Rules {
		return new(gitignore.Rules).With(".", walk.ReadIgnoreFile(dir, name))
	}
	// The walk applies .gitignore itself, together with those below it.
	i.count = read(".gitignore").Len()
	for _, name := range []string{".cursorignore", ".codeiumignore", ".aiignore"} {
		rules := read(name)
		i.gitStyle, i.count = append(i.gitStyle, rules), i.count+rules.Len()
	}
	// Docker refuses the whole of a malformed file, so such a file ignores nothing.
	patterns, _ := ignorefile.ReadAll(bytes.NewReader(walk.ReadIgnoreFile(dir, ".dockerignore")))
	if matcher, err := patternmatcher.New(patterns); err == nil && len(patterns) > 0 {
		i.docker, i.count = &dockerRules{PatternMatcher: matcher}, i.count+len(patterns)
	}
	return i
}

// hasExceptionBelow reports whether .dockerignore names an exception inside the
// directory rel. Unlike git, Docker honours one in a directory that it ignores.
func (i ignores) hasExceptionBelow(rel string) bool {
	return i.docker != nil && slices.ContainsFunc(i.docker.Patterns(), func(p *patternmatcher.Pattern) bool {
		return p.Exclusion() && strings.HasPrefix(p.String(), rel+"/")
	})
}

func (i ignores) cover(rel string, isDir bool) bool {
	if slices.ContainsFunc(i.gitStyle, func(rules *gitignore.Rules) bool { return rules.Covers(rel, isDir) }) {
		return true
	}
	if i.docker == nil {
		return false
	}
	i.docker.Lock()
	defer i.docker.Unlock()
	matches, _ := i.docker.MatchesOrParentMatches(rel)
	return matches
}
