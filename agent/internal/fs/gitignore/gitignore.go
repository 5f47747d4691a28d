// Package gitignore reads and matches .gitignore rules, with the answers of
// `git check-ignore --no-index`. It does no I/O.
//
// It does not use go-git's matcher, which differs from git on negation, "**" and brackets. Nor
// does it use doublestar, which has braces and lacks POSIX classes.
package gitignore

import "strings"

// Rules are the ignore files in force in one directory. A nil *Rules ignores
// nothing. A value never changes, so parallel walks share their parents' rules.
type Rules struct {
	outer *Rules
	// base is the directory of the file, with a final slash unless it is the top.
	base     string
	patterns []pattern
}

type pattern struct {
	segments []segment
	negated  bool
	dirOnly  bool
	// An anchored pattern is matched against the path from its file's directory. Any other is
	// matched against the last name.
	anchored bool
}

// With returns r together with the rules in content, which take precedence. content is that of
// an ignore file in dir, which is "." for the top.
func (r *Rules) With(dir string, content []byte) *Rules {
	inner := &Rules{outer: r}
	if dir != "." {
		inner.base = dir + "/"
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(string(content), "\uFEFF"), "\n") {
		if p, ok := parse(line); ok {
			inner.patterns = append(inner.patterns, p)
		}
	}
	if len(inner.patterns) == 0 {
		return r
	}
	return inner
}

// Len is the number of patterns in force.
func (r *Rules) Len() int {
	if r == nil {
		return 0
	}
	return len(r.patterns) + r.outer.Len()
}

// Match reports whether the rules ignore path itself, which is relative to the top. It does
// not check the parents, since a walk has already done that.
func (r *Rules) Match(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; r != nil; r = r.outer {
		rel, applies := strings.CutPrefix(path, r.base)
		for i := len(r.patterns) - 1; applies && i >= 0; i-- {
			p := &r.patterns[i]
			if p.dirOnly && !isDir {
				continue
			}
			if p.anchored && matchPath(p.segments, rel) || !p.anchored && p.segments[0].match(name) {
				return !p.negated
			}
		}
	}
	return false
}

// Covers reports whether the rules ignore path or a directory above it. As in git, a negated
// pattern has no effect inside an ignored directory.
func (r *Rules) Covers(path string, isDir bool) bool {
	for i := range len(path) {
		if path[i] == '/' && r.Match(path[:i], true) {
			return true
		}
	}
	return r.Match(path, isDir)
}

// parse reads one line. A blank line, a comment and a malformed pattern all
// match nothing.
func parse(line string) (p pattern, ok bool) {
	// git ends a line at a NUL byte, which is why it cannot read UTF-16.
	line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	line, p.negated = strings.CutPrefix(trimSpaces(line), "!")
	line, p.dirOnly = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	if line = strings.TrimPrefix(line, "/"); line == "" {
		return p, false
	}
	p.segments, ok = compile(line, p.anchored)
	return p, ok
}

// trimSpaces drops the spaces at the end of line, unless they are escaped.
func trimSpaces(line string) string {
	end := 0
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case ' ':
			continue
		case '\\':
			i++
		}
		end = min(i+1, len(line))
	}
	return line[:end]
}
