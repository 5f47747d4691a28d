package protectwatch

import (
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"
	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/smallfile"
)

const (
	// maxConfig is the size beyond which a git config file is not read.
	maxConfig = 1 << 20
	// maxIncludes bounds the config files that are read for one repository.
	maxIncludes = 16
)

// trackingSection matches a whole section that only names a branch's upstream.
// Git writes and removes these whenever branches are made and deleted.
var trackingSection = regexp.MustCompile(`^branch "[^"\\\n]+"\](\n\t(remote|pushRemote) = [\w.-]+|\n\t(merge|rebase|vscode-merge-base) = [^\\\n]+)*$`)

// configSum is a checksum of a git config file without its tracking sections.
func configSum(content string) uint64 {
	sum := fnv.New64a()
	for section := range strings.SplitSeq("\n"+strings.TrimRight(content, "\n"), "\n[") {
		if !trackingSection.MatchString(section) {
			_, _ = io.WriteString(sum, "\n["+section) // A hash takes every write.
		}
	}
	return sum.Sum64()
}

// gitConfig is what matters here of a repository's configuration.
type gitConfig struct {
	// contents has the text of each file that was read, included files too.
	contents map[string]string
	// hooksPaths has every value of core.hooksPath, whichever of them wins.
	hooksPaths []string
}

// loadConfig reads config files and those that they include, under any condition.
func loadConfig(paths ...string) gitConfig {
	c := gitConfig{contents: map[string]string{}}
	for i := 0; i < min(len(paths), maxIncludes); i++ {
		content, err := smallfile.Read(paths[i], maxConfig)
		if err != nil {
			continue
		}
		c.contents[paths[i]] = content
		parsed := config.New()
		_ = config.NewDecoder(strings.NewReader(content)).Decode(parsed) // The sections before an error still count.
		c.hooksPaths = append(c.hooksPaths, parsed.Section("core").OptionAll("hooksPath")...)
		included := parsed.Section("include").OptionAll("path")
		for _, conditional := range parsed.Section("includeIf").Subsections {
			included = append(included, conditional.OptionAll("path")...)
		}
		for _, name := range included {
			paths = append(paths, resolve(filepath.Dir(paths[i]), name))
		}
	}
	return c
}

// globalHooksPaths reads core.hooksPath from the user's and the system's configuration.
func globalHooksPaths() []string {
	return loadConfig("/etc/gitconfig", resolve("", "~/.gitconfig"), resolve("", "~/.config/git/config")).hooksPaths
}

// resolve reads a path as git does in a config file.
func resolve(dir, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// IsHooksPath reports whether dir is the core.hooksPath of the repository that holds it.
func IsHooksPath(dir roots.Path) bool {
	for top := dir; ; top = top.Parent() {
		if unix.Access(top.Abs+"/.git", unix.F_OK) == nil {
			hooksPaths := slices.Concat(loadConfig(top.Abs+"/.git/config").hooksPaths, globalHooksPaths())
			return slices.ContainsFunc(hooksPaths, func(hooks string) bool { return resolve(top.Abs, hooks) == dir.Abs })
		}
		if top.Rel == "." {
			return false
		}
	}
}
