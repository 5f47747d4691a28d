// Package secrets knows what strict mode keeps from a model: the places where programs store
// logins, the variables that hold one, and the values in the workspace's hidden files.
package secrets

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bulkhead/agent/internal/fs/roots"
)

// usualStores are globs. One that starts with a variable applies where that is set.
// Histories are here because people type secrets.
var usualStores = strings.Fields(`
	~/.ssh ~/.gnupg $GNUPGHOME ~/.password-store ~/.local/share/keyrings ~/.*_history ~/.viminfo ~/.lesshst
	~/.netrc $NETRC ~/.git-credentials ~/.config/git/credentials $XDG_CONFIG_HOME/git/credentials
	~/.config/gh $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR ~/.config/glab-cli ~/.config/hub
	~/.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE ~/.azure $AZURE_CONFIG_DIR ~/.oci ~/.s3cfg ~/.boto
	~/.config/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS ~/.config/doctl ~/.config/rclone ~/.config/op ~/.config/sops
	~/.kube $KUBECONFIG ~/.docker $DOCKER_CONFIG ~/.config/containers/auth.json /run/secrets
	~/.vault-token ~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json ~/.pgpass ~/.my.cnf ~/.pypirc
	~/.cargo/credentials* $CARGO_HOME/credentials* ~/.gem/credentials ~/.local/share/gem/credentials ~/.config/composer/auth.json
	~/.claude ~/.claude.json* $CLAUDE_CONFIG_DIR ~/.codex $CODEX_HOME ~/.gemini $GEMINI_CLI_HOME/.gemini ~/.config/github-copilot ~/.copilot
	~/.vscode-server/data`)

// settingsFiles are stores only if they hold a login. Otherwise hiding them would only lose the
// address of the user's package mirror.
var settingsFiles = strings.Fields(`~/.npmrc ~/.yarnrc.yml ~/.m2/settings.xml ~/.gradle/gradle.properties`)

var loginSetting = regexp.MustCompile(`(?im)^[^#;\n]*(_auth|authToken|authIdent|password|token\s*=)`)

// programDirs lie in a store but stay readable, because they hold programs that commands run.
var programDirs = strings.Fields(`
	~/.docker/cli-plugins ~/.claude/shell-snapshots ~/.claude/rm-guard ~/.claude/skills ~/.claude/plugins ~/.claude/local
	$CLAUDE_CONFIG_DIR/shell-snapshots $CLAUDE_CONFIG_DIR/rm-guard $CLAUDE_CONFIG_DIR/skills $CLAUDE_CONFIG_DIR/plugins`)

// Places are real paths that exist.
type Places struct {
	// Stores may not be read, except for what lies in Exceptions.
	Stores, Exceptions []string
}

// Covers reports whether a real path may not be read.
func (p Places) Covers(path string) bool {
	holds := func(dir string) bool { return roots.Within(dir, path) }
	return slices.ContainsFunc(p.Stores, holds) && !slices.ContainsFunc(p.Exceptions, holds)
}

// Stores finds the user's stores of secrets. It is safe for concurrent use.
type Stores struct {
	readable []string

	mu    sync.RWMutex
	env   []string
	found Places
}

// NewStores returns the stores that env leads to, except for the paths in readable.
func NewStores(env, readable []string) *Stores {
	s := &Stores{env: env, readable: readable}
	s.Find()
	return s
}

// SetEnv makes Find go by another environment, such as that of a login shell.
func (s *Stores) SetEnv(env []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.env = slices.Clone(env)
}

// Find looks for the stores again.
func (s *Stores) Find() Places {
	s.mu.Lock()
	defer s.mu.Unlock()
	exceptions := realPaths(slices.Concat(s.readable, s.expand(programDirs)))
	stores := realPaths(slices.Concat(s.expand(usualStores), slices.DeleteFunc(s.expand(settingsFiles), lacksLogin)))
	home := realPaths(s.expand([]string{"~"}))
	s.found = Places{Exceptions: exceptions, Stores: slices.DeleteFunc(stores, func(store string) bool {
		// A variable can point anywhere, as NETRC=/dev/null and GNUPGHOME=$HOME do.
		return store == os.DevNull || slices.ContainsFunc(home, func(dir string) bool { return roots.Within(store, dir) }) ||
			slices.ContainsFunc(exceptions, func(dir string) bool { return roots.Within(dir, store) })
	})}
	return s.found
}

// Below reports whether a store lay below a real path at the last Find.
func (s *Stores) Below(dir string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.ContainsFunc(s.found.Stores, func(store string) bool { return roots.Within(dir, store) })
}

// Covers reports whether a real path lay in a store at the last Find. It does no I/O.
func (s *Stores) Covers(path string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.found.Covers(path)
}

var globSyntax = regexp.MustCompile(`[*?[\\]`)

func (s *Stores) expand(patterns []string) (paths []string) {
	for _, pattern := range patterns {
		first, rest, _ := strings.Cut(strings.Replace(pattern, "~", "$HOME", 1), "/")
		bases := []string{"/"}
		if name, isVariable := strings.CutPrefix(first, "$"); isVariable {
			bases = filepath.SplitList(valueOf(s.env, name)) // KUBECONFIG is a list.
		}
		for _, base := range bases {
			if filepath.IsAbs(base) {
				matches, _ := filepath.Glob(filepath.Join(globSyntax.ReplaceAllString(base, `\$0`), rest)) // The pattern is well formed.
				paths = append(paths, matches...)
			}
		}
	}
	return paths
}

func realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil && !slices.Contains(resolved, target) {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

func lacksLogin(path string) bool { return !loginSetting.MatchString(readText(path)) }

func valueOf(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
