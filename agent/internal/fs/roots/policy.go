package roots

import (
	"os"
	"path"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/glob"
	"bulkhead/internal/fault"
)

// Policy says what, inside the roots, file tools may not read or change.
type Policy struct {
	// Hide and Protect are globs (see package glob) that add to the defaults.
	// One that starts with "!" makes an exception, to a default as well. An
	// absolute one that lies in a root is taken from that root.
	Hide, Protect []string

	// Extensions, unless empty, are the only kinds of file that may be read or
	// changed. Each is an extension, with or without its dot, or a whole name.
	Extensions []string

	// StateDir is refused even if it lies inside a root. It need not exist yet.
	StateDir string

	// Secret, if set, reports whether a real path lies in one of the user's stores of secrets,
	// which are hidden too. It must do no I/O.
	Secret func(abs string) bool
}

// DefaultHide lists what is hidden by default: environment files other than templates, and
// private keys. cacert.pem is excepted because every copy of pip has one, and it holds only
// public certificates.
func DefaultHide() []string {
	return []string{
		".env", ".env.*", "!.env*.example", "!.env*.sample", "!.env*.template",
		"id_{rsa,dsa,ecdsa,ecdsa_sk,ed25519,ed25519_sk}", "ssh_host_*_key",
		"*.pem", "!cacert.pem", "*.key", "*.p12", "*.pfx", "*.ppk",
	}
}

// DefaultProtect lists what is protected by default: the files from which git, an editor or a
// client on the host takes commands to run.
func DefaultProtect() []string {
	return []string{".devcontainer", ".devcontainer.json", ".vscode", ".claude", ".mcp.json", ".gitconfig", "**/.config/git"}
}

type rules struct {
	scopes     []scope
	state      string
	extensions []string
	secret     func(abs string) bool

	// These are set by Widen. outside applies where no other scope does.
	outside *scope
	kernel  []string
}

// scope holds the rules that apply below one of the set's directories.
type scope struct {
	dir           string
	hide, protect glob.List
}

func (p Policy) compile(dirs []string) (rules, error) {
	r := rules{secret: p.Secret}
	for _, extension := range p.Extensions {
		r.extensions = append(r.extensions, "."+strings.ToLower(strings.TrimLeft(extension, " *.")))
	}
	var err error
	if p.StateDir != "" {
		if r.state, err = realPath(p.StateDir); err != nil {
			return r, fault.New(fault.InvalidSetting, "cannot find the state directory %s: %w", p.StateDir, withoutPath(err)).
				Next("Choose another with %s.", StateDirSetting)
		}
	}
	for _, dir := range dirs {
		if r.inState(dir) {
			return r, fault.New(fault.InvalidSetting, "the root %s lies in the state directory", dir).
				Next("Choose another %s or %s.", RootSetting, StateDirSetting)
		}
		s, err := p.compileScope(dir)
		if err != nil {
			return r, err
		}
		r.scopes = append(r.scopes, s)
	}
	return r, nil
}

func (p Policy) compileScope(dir string) (s scope, err error) {
	s.dir = dir
	if s.hide, err = compileFor(dir, HideSetting, DefaultHide(), p.Hide); err == nil {
		s.protect, err = compileFor(dir, ProtectSetting, DefaultProtect(), p.Protect)
	}
	return s, err
}

func compileFor(dir string, setting fault.Term, patterns, added []string) (glob.List, error) {
	for _, written := range added {
		if _, err := glob.Compile(written); err != nil {
			return glob.List{}, fault.New(fault.InvalidSetting, "%s %q is not a valid glob", setting, written).
				Next("Write one such as *.secret or config/prod/**.")
		}
		patterns = append(patterns, written)
		text := strings.TrimPrefix(written, "!")
		if !path.IsAbs(text) {
			continue
		}
		// The pattern may name the root through a symbolic link.
		resolved, _ := realPath(text)
		if rel, ok := Below(dir, resolved); ok {
			if rel == "." {
				rel = "*"
			}
			patterns = append(patterns, strings.TrimSuffix(written, text)+"/"+rel)
		}
	}
	return glob.Compile(patterns...)
}

func (r *rules) inState(abs string) bool {
	n := len(r.state)
	return n > 0 && len(abs) >= n && strings.EqualFold(abs[:n], r.state) && (len(abs) == n || abs[n] == '/' || n == 1)
}

// inAnyScope reports whether test is true of abs, relative to any of the set's directories or,
// if it lies in none of them, to the outside scope.
func (r *rules) inAnyScope(abs string, test func(s *scope, rel string) bool) bool {
	inside := false
	for i := range r.scopes {
		rel, ok := Below(r.scopes[i].dir, abs)
		if ok && rel != "." && test(&r.scopes[i], rel) {
			return true
		}
		inside = inside || ok
	}
	return !inside && r.outside != nil && abs != "/" && test(r.outside, abs[1:])
}

// matchesRule reports whether test is true of p, or of any other name by which p was reached.
func (p Path) matchesRule(test func(s *scope, rel string) bool) bool {
	r := &p.Root.set.rules
	return r.inAnyScope(p.Abs, test) || slices.ContainsFunc(p.links, func(link string) bool { return r.inAnyScope(link, test) })
}

// InState reports whether p is the state directory or lies in it.
func (p Path) InState() bool { return p.Root.set.rules.inState(p.Abs) }

func (p Path) inSecretStore() bool {
	secret := p.Root.set.rules.secret
	return secret != nil && secret(p.Abs)
}

// Hidden reports whether tools must neither show nor change p. It does no I/O.
func (p Path) Hidden() bool {
	return p.InState() || p.inKernel() || p.inSecretStore() || p.matchesRule(func(s *scope, rel string) bool { return s.hide.Covers(rel) })
}

// HiddenByOwnName is Hidden without the check of p's parents, which a walk has already made.
func (p Path) HiddenByOwnName() bool {
	return p.InState() || p.inKernel() || p.inSecretStore() || p.matchesRule(func(s *scope, rel string) bool { return s.hide.Match(rel) })
}

// Protected reports whether p is in a .git or matches a protect rule. It does no I/O, so it
// misses git directories that have other names. CheckWrite finds those.
func (p Path) Protected() bool {
	return p.matchesRule(func(s *scope, rel string) bool { return inDotGit(s, rel) || s.protect.Covers(rel) })
}

func inDotGit(_ *scope, rel string) bool {
	for element := range strings.SplitSeq(rel, "/") {
		if strings.EqualFold(element, ".git") {
			return true
		}
	}
	return false
}

// IsGitDir reports whether git would take p for a git directory, whatever its name. A bare
// repository is one.
func (p Path) IsGitDir() bool {
	has := func(name string) bool {
		_, err := os.Lstat(p.Abs + "/" + name)
		return err == nil
	}
	return has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

func (p Path) inGitDir() bool {
	for ; !p.IsGitDir(); p = p.Parent() {
		if p.Rel == "." {
			return false
		}
	}
	return true
}

// CheckRead refuses a hidden path.
func (p Path) CheckRead() error {
	if p.inKernel() {
		return fault.New(Hidden, "file tools do not reach into /proc or /sys").Next("Use a command to read what is there.")
	}
	if p.inSecretStore() {
		return fault.New(Hidden, "%s is where the user keeps secrets", p).
			Next("Ask the user for what you need from it. They can allow reading it with %s %q.", ReadableSetting, p.Abs)
	}
	if p.Hidden() {
		return fault.New(Hidden, "%s is hidden from file tools, as it may hold secrets", p).
			Next("Ask the user for what you need from it. They can lift the rule with %s '!GLOB'.", HideSetting)
	}
	return nil
}

// CheckWrite refuses a path that is hidden, protected or in a git directory.
func (p Path) CheckWrite() error {
	if err := p.CheckRead(); err != nil {
		return err
	}
	if err := p.checkWriteAccess(); err != nil {
		return err
	}
	if p.matchesRule(inDotGit) || p.inGitDir() {
		return fault.New(Protected, "%s belongs to a git directory, which file tools do not change", p).Next("Use %s.", RunGit)
	}
	if p.Protected() {
		return fault.New(Protected, "%s is protected from changes by file tools", p).
			Next("Ask the user to make the change. They can lift the rule with %s '!GLOB'.", ProtectSetting)
	}
	return nil
}

// CheckExtension refuses a file of a kind that the policy does not list.
func (p Path) CheckExtension() error {
	allowed := p.Root.set.rules.extensions
	if len(allowed) == 0 {
		return nil
	}
	name := "." + strings.ToLower(p.Name())
	if slices.ContainsFunc(allowed, func(extension string) bool { return strings.HasSuffix(name, extension) }) {
		return nil
	}
	return fault.New(WrongExtension, "%s does not have an allowed extension (%s)", p, strings.Join(allowed, ", ")).
		Next("Use one of those, or ask the user to change %s.", ExtensionsSetting)
}

// ContainsRoot reports whether p is, or holds, one of the set's directories or the
// state directory. Such a path cannot be moved or deleted.
func (p Path) ContainsRoot() bool {
	set := p.Root.set
	return set.rules.state != "" && Within(strings.ToLower(p.Abs), strings.ToLower(set.rules.state)) ||
		slices.ContainsFunc(set.dirs, func(dir string) bool { return Within(p.Abs, dir) })
}
