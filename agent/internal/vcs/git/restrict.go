package git

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/internal/fault"
)

// With the shell off, or in plan mode, git must run no program that the
// repository names. Git has no switch for that. So each such setting in the
// repository's own config is overridden on the command line, with the user's
// global value if there is one, and otherwise with an inert value.

// alwaysOff returns the overrides that apply whatever the config says. They turn
// off hooks, which need no setting, and work in submodules, which have configs of their own.
func alwaysOff() []string {
	return []string{
		"core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false",
		"submodule.recurse=false", "fetch.recurseSubmodules=false", "push.recurseSubmodules=no", "status.submoduleSummary=false",
	}
}

// inertValue reports whether a setting names a program, and if so returns a value
// that runs nothing of the repository's choosing. A * stands for any subsection.
func inertValue(pattern string) (value string, namesProgram bool) {
	switch pattern {
	case "filter.*.clean", "filter.*.smudge", "filter.*.process":
		return "", true
	case "diff.*.textconv":
		return "cat", true
	case "core.sshcommand":
		return "ssh", true
	case "gpg.program", "gpg.openpgp.program":
		return "gpg", true
	case "gpg.x509.program":
		return "gpgsm", true
	case "gpg.ssh.program":
		return "ssh-keygen", true
	case "diff.external", "diff.*.command", "merge.*.driver", "core.alternaterefscommand", "gpg.ssh.defaultkeycommand",
		"trailer.*.cmd", "trailer.*.command", "lfs.*.path", "lfs.*.clean", "lfs.*.smudge":
		return "false", true
	}
	return "", false
}

// setting is one entry of `git config --list`.
type setting struct {
	key, value string
	own        bool // it comes from the repository, and not from the user or the system
}

func parseSettings(listing string) []setting {
	var settings []setting
	for fields := strings.Split(listing, "\x00"); len(fields) >= 2; fields = fields[2:] {
		key, value, _ := strings.Cut(fields[1], "\n")
		settings = append(settings, setting{key, value, fields[0] != "global" && fields[0] != "system" && fields[0] != "command"})
	}
	return settings
}

// parts splits a key such as filter.lfs.clean into the pattern filter.*.clean and the stem filter.lfs.
func (s setting) parts() (pattern, stem string) {
	first, last := strings.IndexByte(s.key, '.'), strings.LastIndexByte(s.key, '.')
	if first == last {
		return s.key, s.key[:max(last, 0)]
	}
	return s.key[:first] + ".*" + s.key[last:], s.key[:last]
}

// overrides keeps git from running the programs that a repository names.
type overrides struct {
	settings    []string // as key=value
	skipped     []string // the repository's keys that are overridden
	noProxy     bool     // core.gitProxy is set, and only a variable can override it
	noTransport string   // a key that cannot be overridden, which rules out every transport
}

func (o *overrides) environment() []string {
	env := []string{"GIT_ALLOW_PROTOCOL=file:git:http:https:ssh"}
	if o.noTransport != "" {
		env[0] = "GIT_ALLOW_PROTOCOL=none" // in a partial clone, even a diff may fetch
	}
	if o.noProxy {
		env = append(env, "GIT_PROXY_COMMAND=")
	}
	return env
}

// add overrides the programs that one repository's own settings name.
func (o *overrides) add(settings []setting, how access) error {
	for _, s := range settings {
		if !s.own || slices.Contains(o.skipped, s.key) {
			continue
		}
		values, names := o.override(s, settings, how)
		if !names {
			continue
		}
		if strings.Contains(s.key, "=") { // -c would split it in the wrong place
			return fault.New(Refused, "the repository's setting %q names a program, and cannot be overridden", s.key).Next("Ask the user to remove it, or to start the agent with %s.", ShellSetting)
		}
		o.settings, o.skipped = append(o.settings, values...), append(o.skipped, s.key)
	}
	return nil
}

func (o *overrides) override(s setting, all []setting, how access) (values []string, namesProgram bool) {
	pattern, stem := s.parts()
	switch pattern {
	case "core.hookspath": // alwaysOff overrides it, and listing it here gets it into the notice
		return nil, true
	case "core.gitproxy":
		o.noProxy = true
		return nil, true
	case "remote.*.uploadpack", "remote.*.receivepack", "remote.*.vcs":
		o.noTransport = s.key
		return nil, true
	case "hook.*.command", "hook.*.event":
		return []string{stem + ".enabled=false"}, true
	case "credential.helper", "credential.*.helper":
		// Helpers form a list. An empty value clears it, and the user's own are then added back.
		values = []string{"credential.helper="}
		for _, user := range all {
			if pattern, _ := user.parts(); !user.own && (pattern == "credential.helper" || pattern == "credential.*.helper") {
				values = append(values, user.key+"="+user.value)
			}
		}
		return values, true
	}

	value, names := inertValue(pattern)
	if !names {
		if value, names = inertValue(s.key); !names {
			return nil, false
		}
	}
	for _, user := range all {
		if !user.own && user.key == s.key {
			value = user.value
		}
	}
	values = []string{s.key + "=" + value}
	if pattern == "diff.*.textconv" { // the cache is a ref, which a read must not write
		values = append(values, stem+".cachetextconv=false")
	}
	// A required filter may be what encrypts a file, so a change must fail without it.
	if strings.HasPrefix(pattern, "filter.") && value == "" && how == reading {
		values = append(values, stem+".required=false")
	}
	return values, true
}

// restrict works out the overrides for the session's repository.
func (s *session) restrict(state *repoState) error {
	own := readGitFile(filepath.Join(s.commonDir, "config")) + "\x00" + readGitFile(filepath.Join(s.gitDir, "config.worktree"))
	digest := sha256.Sum256([]byte(own))
	// Listing the config takes as long as a short log, so a safe config is
	// remembered by its digest, unless it includes other files.
	if _, safe := state.safeConfigs.Load(digest); !safe {
		settings, err := s.listSettings()
		if err != nil {
			return err
		}
		if err := s.overrides.add(settings, s.access); err != nil {
			return err
		}
		wasRead := slices.ContainsFunc(settings, func(s setting) bool { return s.own })
		if wasRead && len(s.overrides.skipped) == 0 && len(own) < maxGitFile && !strings.Contains(strings.ToLower(own), "include") {
			state.safeConfigs.Store(digest, struct{}{})
		}
	}
	if s.access == reading { // submoduleOptions keeps a read out of the submodules
		return nil
	}
	if err := s.restrictSubmodules(s.layout, 0); err != nil {
		return err
	}
	if len(s.overrides.skipped) > 0 {
		s.notice("The shell is off, so git ignored these settings of the repository, which name programs: %s.", strings.Join(s.overrides.skipped, ", "))
	}
	return nil
}

// listSettings reads the config of the session's repository, or of the one
// that the options choose.
func (s *session) listSettings(options ...string) ([]setting, error) {
	listing, err := s.query(append(options, "config", "--list", "--show-scope", "-z")...)
	return parseSettings(listing), err
}

// noteSkippedHooks adds a notice for those of the named hooks that exist and will not run.
func (s *session) noteSkippedHooks(names ...string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		info, err := os.Stat(filepath.Join(s.commonDir, "hooks", name))
		return err != nil || info.Mode()&0o111 == 0
	})
	if s.restricted && len(names) > 0 {
		s.notice("The shell is off, so these hooks did not run: %s.", strings.Join(names, ", "))
	}
}
