package search

import (
	"context"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/glob"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

// maxGlobSize bounds the globs of one argument together.
const maxGlobSize = 64 << 10

// NameQuery asks for the files and directories below Path by their names. What git ignores is
// skipped by default, because node_modules would fill the reply.
type NameQuery struct {
	Path string
	// Pattern is a part of the name, or of the path if it has a slash. If it has glob syntax,
	// it is also matched as a glob.
	Pattern        string
	Exclude        []string
	IncludeIgnored bool
	// MarkDirs adds a slash to the path of each directory.
	MarkDirs bool
	Paging[string]
}

// Names answers q with absolute paths.
func Names(ctx context.Context, set *roots.Set, q NameQuery) (Answer[string], error) {
	top, err := start(set, q.Path)
	if err != nil {
		return Answer[string]{}, err
	}
	exclude, err := compileFrom(top, q.Exclude...)
	if err != nil {
		return Answer[string]{}, err
	}
	var pattern glob.List
	if glob.HasSpecial(q.Pattern) {
		if pattern, err = compileFrom(top, q.Pattern); err != nil {
			return Answer[string]{}, err
		}
	}
	part, inPath := text.FoldName(strings.TrimPrefix(q.Pattern, "./")), strings.Contains(q.Pattern, "/")
	skipIgnored := !q.IncludeIgnored && !walk.Ignored(top, true)

	c := collect(q.Paging)
	err = c.walk(ctx, top, func(e *walk.Entry) bool {
		rel, subject := relative(top, e), e.Name
		if inPath {
			subject = rel
		}
		matches := strings.Contains(text.FoldName(subject), part) || pattern.Match(rel)
		if !matches && e.Kind != walk.Directory || exclude.Match(rel) || skipIgnored && e.Ignored() {
			return false
		}
		found := e.Path.Abs
		if q.MarkDirs && e.Kind == walk.Directory {
			found += "/"
		}
		return !matches || c.add(walk.Key{Path: e.Path.Abs}, found)
	})
	return c.finish(), err
}

// compileFrom compiles globs for a search that starts at top. Each may be
// written from there, from the root, or as an absolute path, and may be a list
// with commas.
func compileFrom(top roots.Path, patterns ...string) (glob.List, error) {
	var forms []string
	size := 0
	for _, pattern := range patterns {
		if size += len(pattern); size > maxGlobSize {
			return glob.List{}, fault.New(fault.TooLarge, "the globs have more than %d bytes", maxGlobSize).Next("Use fewer or shorter ones.")
		}
		pattern = text.Appearance(pattern)
		parts := []string{pattern}
		if !strings.ContainsAny(pattern, `{[\`) {
			parts = append(parts, strings.FieldsFunc(pattern, func(r rune) bool { return r == ',' })...)
		}
		for i, part := range parts {
			if i > 0 {
				part = strings.TrimSpace(part)
			}
			if i == 0 || part != "" {
				forms = append(forms, part)
			}
			for _, dir := range []string{top.Abs, top.Rel} {
				if rest, ok := strings.CutPrefix(part, text.Appearance(dir)+"/"); ok && rest != "" {
					forms = append(forms, "/"+rest)
				}
			}
		}
	}
	return glob.Compile(slices.Compact(forms)...)
}
