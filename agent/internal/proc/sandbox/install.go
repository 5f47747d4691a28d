package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ForInstallers returns a second sandbox with the same policy, which must be
// closed too. It also lets commands write where installers put a user's own
// tools. The user later runs those outside any sandbox, so they are kept from
// the commands that do not need them.
//
// A strict sandbox is widened and returned itself, because the commands of two
// strict sandboxes could not signal each other.
func (s *Sandbox) ForInstallers() *Sandbox {
	wider := s
	if !s.Strict() {
		wider = New(s.policy)
	}
	wider.caches = slices.Concat(s.caches, programDirs(), packageDirs())
	return wider
}

// programDirs are the places where installers put programs for one user.
func programDirs() []cache {
	return []cache{
		{home: ".local/bin", programs: userInstallers},
		{variable: "PYTHONUSERBASE", only: "bin", programs: "python3"},
		{variable: "PIPX_BIN_DIR", programs: "pipx"},
		{variable: "NPM_CONFIG_PREFIX", only: "bin", programs: "npm"},
		{variable: "npm_config_prefix", only: "bin", programs: "npm"},
		{variable: "GOBIN", programs: "go"},
		{variable: "GOPATH", home: "go", only: "bin", programs: "go"},
		{variable: "CARGO_HOME", home: ".cargo", only: "bin"},
	}
}

// userInstallers are the programs that install into ~/.local.
const userInstallers = "python3 pip pipx uv npm"

// packageDirs are the places where those installers put the rest of a package.
// All of ~/.local would include the agent's state and the user's keyrings.
func packageDirs() []cache {
	return []cache{
		{home: ".local/lib", programs: userInstallers},
		{home: ".local/share/man", programs: userInstallers},
		{variable: "PYTHONUSERBASE", only: "lib", programs: "python3"},
		{variable: "PIPX_HOME", home: pipxHome, programs: "python3 pipx"},
		{home: olderPipxHome},
		{home: ".local/state/pipx", programs: "pipx"},
		{variable: "NPM_CONFIG_PREFIX", only: "lib", programs: "npm"},
		{variable: "npm_config_prefix", only: "lib", programs: "npm"},
		{home: ".npm-global"},
	}
}

const (
	pipxHome      = ".local/share/pipx"
	olderPipxHome = ".local/pipx"
)

// InstallEnv returns the variables, as KEY=value, that a command needs so that
// installing a tool works, and the tool is then found.
func (s *Sandbox) InstallEnv() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.installEnv == nil {
		s.refresh()
		s.installEnv = s.findInstallEnv(s.env)
	}
	return slices.Clone(s.installEnv)
}

func (s *Sandbox) findInstallEnv(env environment) []string {
	home := env.get("HOME")
	if !filepath.IsAbs(home) || env.get("PATH") == "" {
		return nil
	}
	path := filepath.SplitList(env.get("PATH"))
	for _, c := range programDirs() {
		if dir, ok := env.locate(c); ok && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	changes := []string{"PATH=" + strings.Join(path, ":")}
	// Before version 1.3, pipx would try to create its older home.
	if env.get("PIPX_HOME") == "" && !exists(filepath.Join(home, olderPipxHome)) {
		changes = append(changes, "PIPX_HOME="+filepath.Join(home, pipxHome))
	}
	if s.npmNeedsPrefix(env) {
		changes = append(changes, "NPM_CONFIG_PREFIX="+filepath.Join(home, ".local"))
	}
	return changes
}

var npmrcPrefix = regexp.MustCompile(`(?m)^\x{FEFF}?\s*prefix\s*=`)

// npmNeedsPrefix reports whether `npm install -g` would write beside a Node that
// commands may not change. A prefix must not be set otherwise: nvm refuses one.
func (s *Sandbox) npmNeedsPrefix(env environment) bool {
	if cmp.Or(env.get("NPM_CONFIG_PREFIX"), env.get("npm_config_prefix")) != "" {
		return false
	}
	node, err := filepath.EvalSymlinks(env.find("node"))
	if err != nil || !filepath.IsAbs(node) {
		return false
	}
	if npmrc, _ := os.ReadFile(filepath.Join(env.get("HOME"), ".npmrc")); npmrcPrefix.Match(npmrc) {
		return false
	}
	bin := filepath.Dir(node)
	return !userMayWrite(bin, bin) || s.status.Enforced && !s.plan.allows(bin)
}
