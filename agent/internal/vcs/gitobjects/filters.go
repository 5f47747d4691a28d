package gitobjects

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"strings"

	"bulkhead/agent/internal/fs/gitignore"
)

// converts matches the attributes that can make a file differ from its blob at the same length.
var converts = regexp.MustCompile(`\s(filter=|working-tree-encoding=|ident\b)`)

// filters finds the files that have such an attribute. It errs toward yes: it heeds no line
// that takes an attribute back, and takes a line that it cannot follow to match everything.
type filters struct {
	worktree string
	outer    *gitignore.Rules
	byDir    map[string]*gitignore.Rules
}

func (r Repository) filters() filters {
	home, _ := os.UserHomeDir() // Without one, there are no files in it.
	user := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git"
	f := filters{worktree: r.Worktree, byDir: map[string]*gitignore.Rules{}}
	for _, file := range []string{"/etc/gitattributes", user + "/attributes", r.CommonDir + "/info/attributes"} {
		f.outer = withAttributes(f.outer, ".", readSmall(file))
	}
	for _, config := range []string{"/etc/gitconfig", home + "/.gitconfig", user + "/config", r.CommonDir + "/config"} {
		if strings.Contains(strings.ToLower(readSmall(config)), "attributesfile") {
			f.outer = f.outer.With(".", []byte("*"))
		}
	}
	return f
}

// mayConvert takes a path from the top of the working tree. It ignores case, as git may.
func (f filters) mayConvert(rel string) bool {
	rules := f.rulesIn(path.Dir(rel))
	return rules.Len() > 0 && rules.Match(strings.ToLower(rel), false)
}

func (f filters) rulesIn(dir string) *gitignore.Rules {
	rules, known := f.byDir[dir]
	if !known {
		if rules = f.outer; dir != "." && dir != "/" {
			rules = f.rulesIn(path.Dir(dir))
		}
		rules = withAttributes(rules, dir, readSmall(f.worktree+"/"+dir+"/.gitattributes"))
		f.byDir[dir] = rules
	}
	return rules
}

// withAttributes adds the patterns of an attributes file, which are those of an ignore file.
func withAttributes(rules *gitignore.Rules, dir, content string) *gitignore.Rules {
	for line := range strings.Lines(strings.ToLower(strings.TrimPrefix(content, "\uFEFF"))) {
		if !converts.MatchString(line) {
			continue
		}
		pattern := strings.Fields(line)[0]
		if strings.HasPrefix(pattern, "[attr]") || strings.ContainsAny(pattern[:1], `"!`) {
			pattern = "*"
		}
		rules = rules.With(strings.ToLower(dir), []byte(pattern))
	}
	return rules
}
