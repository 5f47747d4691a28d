package clone

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Risk is a changed file that could run a command on the host, or leak something from it, once it is there.
type Risk struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// riskyNames are the files and folders that tools act on without being asked. The patterns
// are in lower case, and are matched against each element of a path.
var riskyNames = []struct {
	reason   string
	patterns []string
}{
	{"editor settings", []string{".vscode", "*.code-workspace", ".idea", ".zed", ".helix", ".exrc", ".nvim.lua", ".lazy.lua", ".vimrc", ".dir-locals.el", "*.sublime-project"}},
	{"agent settings", []string{".claude", ".codex", ".gemini", ".agents", ".cursor", ".windsurf", ".mcp.json", ".aider.conf.yml", "opencode.json"}},
	{"agent instructions", []string{"claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md", ".cursorrules"}},
	{"dev container settings", []string{".devcontainer", ".devcontainer.json", "compose.y*ml", "compose.*.y*ml", "docker-compose*.y*ml"}},
	{"CI settings", []string{".github", ".gitea", ".forgejo", ".gitlab", ".gitlab-ci.yml", ".circleci", ".buildkite", ".travis.yml", "jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml"}},
	{"git hooks or settings", []string{".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.y*ml", ".lefthook*", ".gitattributes", ".gitmodules", ".lfsconfig"}},
	{"shell settings", []string{".envrc", ".env", "mise.toml", ".mise.toml", "flake.nix", "shell.nix"}},
	{"package manager settings", []string{".npmrc", ".yarnrc*", ".yarn", ".pnpmfile.cjs", ".cargo", ".mvn", "gradle-wrapper.*"}},
	{"build script", []string{"makefile", "gnumakefile", "justfile", "setup.py", "conftest.py", "build.rs", "binding.gyp", "gemfile", "rakefile", "*.gradle", "*.gradle.kts"}},
}

// riskOfName returns why a path is risky, or "". Case is ignored, as it is on macOS and Windows.
func riskOfName(file string) string {
	for element := range strings.SplitSeq(strings.ToLower(file), "/") {
		for _, kind := range riskyNames {
			if slices.ContainsFunc(kind.patterns, func(pattern string) bool {
				matched, _ := path.Match(pattern, element) // The patterns are valid.
				return matched
			}) {
				return kind.reason
			}
		}
	}
	return ""
}

// risks returns those of the changed files that the user should read before taking them.
func (w *Work) risks(ctx context.Context, files []File) ([]Risk, error) {
	var links map[string]string
	if slices.ContainsFunc(files, func(file File) bool { return file.after.mode == linkMode }) {
		var err error
		if links, err = w.links(ctx); err != nil {
			return nil, err
		}
	}
	risks := []Risk{}
	for _, file := range files {
		var reasons []string
		if reason := riskOfName(file.Path); reason != "" {
			reasons = append(reasons, reason)
		} else if reason := riskOfName(file.From); reason != "" {
			reasons = append(reasons, "moved out of "+reason)
		}
		switch {
		case file.after.mode == executableMode && (file.before.mode != executableMode || file.Status == Renamed):
			reasons = append(reasons, "new executable")
		case file.after.mode == linkMode && leavesProject(file.Path, links):
			reasons = append(reasons, fmt.Sprintf("link that leaves the project, to %.200q", links[file.Path]))
		case file.after.mode == submoduleMode:
			reasons = append(reasons, "submodule, whose files are not shown or taken")
		}
		if name := strings.ToLower(path.Base(file.Path)); (name == "package.json" || name == "composer.json") && file.Status != Deleted && w.scriptsChanged(ctx, file) {
			reasons = append(reasons, "package scripts")
		}
		if len(reasons) > 0 {
			risks = append(risks, Risk{Path: file.Path, Reason: strings.Join(reasons, "; ")})
		}
	}
	return risks, nil
}

// scriptsChanged reports whether a package's manifest has other scripts than before, or cannot be read.
func (w *Work) scriptsChanged(ctx context.Context, file File) bool {
	scripts := func(blob string) (scripts map[string]json.RawMessage, ok bool) {
		// A struct would also match the key "Scripts", which could then hide the real one.
		var manifest map[string]json.RawMessage
		text := strings.TrimPrefix(w.repository.lookUp(ctx, "cat-file", "blob", blob), "\ufeff")
		ok = json.Unmarshal([]byte(text), &manifest) == nil && (manifest["scripts"] == nil || json.Unmarshal(manifest["scripts"], &scripts) == nil)
		return scripts, ok
	}
	var before map[string]json.RawMessage
	if file.Status == Modified {
		before, _ = scripts(file.before.hash) // If it could not be read, all scripts count as new.
	}
	after, ok := scripts(file.after.hash)
	return !ok || !maps.EqualFunc(before, after, slices.Equal)
}

// links returns the target of every link in the snapshot, by the link's path.
func (w *Work) links(ctx context.Context) (map[string]string, error) {
	listed, err := w.repository.read(ctx, "ls-tree", "-r", "-z", w.snapshot.Tree)
	if err != nil {
		return nil, err
	}
	var paths, blobs []string
	for _, line := range splitNUL(listed) {
		if rest, isLink := strings.CutPrefix(line, linkMode+" blob "); isLink {
			blob, path, _ := strings.Cut(rest, "\t")
			paths, blobs = append(paths, path), append(blobs, blob)
		}
	}
	contents, err := w.repository.readWithInput(ctx, strings.Join(blobs, "\n")+"\n", "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return nil, err
	}
	links := map[string]string{}
	for _, path := range paths {
		header, rest, _ := strings.Cut(contents, "\n")
		size, err := strconv.Atoi(header)
		if err != nil {
			return nil, err
		}
		// The system reads a target only as far as its first NUL.
		links[path], _, _ = strings.Cut(rest[:size], "\x00")
		contents = strings.TrimPrefix(rest[size:], "\n")
	}
	return links, nil
}

// leavesProject reports whether following a path through the project's links leads outside
// it or into .git. A loop counts as leaving.
func leavesProject(file string, links map[string]string) bool {
	const maxLinks = 40 // Linux gives up after this many.
	here, followed := ".", 0
	for pending := strings.Split(file, "/"); len(pending) > 0; {
		element := pending[0]
		here, pending = path.Join(here, element), pending[1:]
		if here == ".." || strings.EqualFold(element, ".git") {
			return true
		}
		target, isLink := links[here]
		if !isLink {
			continue
		}
		// On Windows, a backslash separates folders and a colon follows a drive.
		if followed++; followed > maxLinks || path.IsAbs(target) || strings.ContainsAny(target, `\:`) {
			return true
		}
		here, pending = path.Dir(here), append(strings.Split(target, "/"), pending...)
	}
	return false
}
