package secrets

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// PassSetting is the setting that lets a variable through.
const PassSetting fault.Term = "the setting that passes a variable"

var (
	// secretName matches the names under which secrets are kept, such as NPM_TOKEN, PGPASSWORD and apiKey.
	secretName = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|passphrase|credentials?|(api|access|private)key)($|[^a-z])|_(key|pass|pwd|pat|auth|dsn)$|(api|access|private)_key`)
	// notASecret matches the names of settings that only describe a secret. Python's images set GPG_KEY to a public id.
	notASecret = regexp.MustCompile(`(?i)_(file|path|dir|url|helper|store|provider|backend)$|^GPG_KEY$`)
	// secretValue matches a URL with a password, a private key, a header with a login, and the tokens that have a known prefix.
	secretValue = regexp.MustCompile(`://[^\s/:@]*:[^\s@]+@|PRIVATE KEY-----|(?i:authorization:)|\b(gh[pousr]_|github_pat_|glpat-|npm_|xox[abprs]-|sk-)[A-Za-z0-9][\w-]*\d[\w-]{8,}`)
)

// helperVariables give the address of a program outside the sandbox that holds logins or runs commands.
var helperVariables = []string{
	"SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS", "TMUX", "REMOTE_CONTAINERS_IPC", "VSCODE_GIT_IPC_HANDLE",
	"AWS_CONTAINER_CREDENTIALS_FULL_URI",
}

func isSecretName(name string) bool {
	return secretName.MatchString(name) && !notASecret.MatchString(name)
}

// Variables keeps the variables that hold secrets from commands. It is safe for concurrent use,
// and a nil one withholds nothing.
type Variables struct {
	pass   []string
	masker *Masker

	mu       sync.Mutex
	withheld map[string]bool
}

// NewVariables lets the variables named in pass through. The values of all secret ones are
// masked, since a command can still read the profile that sets them.
func NewVariables(pass []string, masker *Masker) *Variables {
	return &Variables{pass: pass, masker: masker, withheld: map[string]bool{}}
}

// Filter returns env, a list of KEY=value, without the variables that hold secrets.
func (v *Variables) Filter(env []string) []string {
	if v == nil {
		return env
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case value == "", contract.StandsInForCredential(value):
			return false
		case isSecretName(name) || secretValue.MatchString(value):
			v.masker.add(valuesOf(name, value))
		case !slices.Contains(helperVariables, name):
			return false
		}
		if slices.Contains(v.pass, name) {
			return false
		}
		v.withheld[name] = true
		return true
	})
}

// Withheld lists the names that Filter has removed so far.
func (v *Variables) Withheld() []string {
	if v == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Sorted(maps.Keys(v.withheld))
}

// Explain returns advice if a command or its errors name a variable that it did not get, or "".
func (v *Variables) Explain(names fault.Names, commandAndErrors string) string {
	for _, name := range v.Withheld() {
		if strings.Contains(commandAndErrors, name) {
			return names.Sprintf("Commands do not get the variable %s, as it may hold a secret. The user can allow it with %s %s.", name, PassSetting, name)
		}
	}
	return ""
}
