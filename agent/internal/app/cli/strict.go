package cli

import (
	"context"
	"os"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/daemon"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/secrets"
	"bulkhead/internal/contract"
	"bulkhead/internal/mcpserver"
)

// strict holds the parts that --strict adds. Without it they are all nil.
type strict struct {
	stores    *secrets.Stores
	variables *secrets.Variables
	masker    *secrets.Masker
	hidden    *secrets.HiddenFiles
}

// openRoots opens the roots under the settings' policy, with the parts of strict mode.
func openRoots(s config.Settings, dir statedir.Dir) (*roots.Set, strict, error) {
	policy := roots.Policy{Hide: s.Hide, Protect: s.Protect, Extensions: s.AllowedExtensions, StateDir: string(dir)}
	if !s.Strict {
		set, err := roots.Open(s.Roots, policy)
		return set, strict{}, err
	}
	stores, masker := secrets.NewStores(os.Environ(), s.Readable), &secrets.Masker{}
	policy.Secret = stores.Covers
	set, err := roots.Open(s.Roots, policy)
	return set, strict{stores, secrets.NewVariables(s.PassEnv, masker), masker, secrets.NewHiddenFiles(set, masker)}, err
}

// Refresh, Mask and CheckUnmasked make strict a mcpserver.Secrets.
func (s strict) Refresh(ctx context.Context) {
	s.stores.Find()
	s.hidden.Refresh(ctx)
}

func (s strict) Mask(text string) string { return s.masker.Mask(text) }

func (s strict) CheckUnmasked(arguments string) error { return s.masker.CheckUnmasked(arguments) }

// maskerFor returns the masks for a person's command in a workspace, or nil unless the running
// daemon or the command's own settings are strict.
func maskerFor(ctx context.Context, settings config.Settings, dir statedir.Dir, workspace []string) *secrets.Masker {
	if !settings.Strict && daemon.Running(dir) {
		if conn, err := daemon.Dial(dir, daemon.Request{}); err == nil {
			settings = conn.Settings
			_ = conn.Close() // Only its answer was needed.
		}
	}
	if settings.Roots = workspace; !settings.Strict {
		return nil
	}
	set, parts, err := openRoots(settings, dir)
	if err != nil { // The caller has opened the same roots.
		return nil
	}
	defer set.Close()
	parts.Refresh(ctx)
	return parts.masker
}

// dashboardKey holds what the dashboard of a strict agent needs besides the token. The model's
// client has the token, so the token does not show that a person is asking.
func dashboardKey(dir statedir.Dir) mcpserver.TokenFile {
	return mcpserver.TokenFile(dir.Join("dashboard-key"))
}

// accessFor returns the URLs of an agent at base.
func accessFor(base, token string, isStrict bool, dir statedir.Dir) (contract.Access, error) {
	access := contract.NewAccess(base, token)
	if !isStrict {
		return access, nil
	}
	key, err := dashboardKey(dir).Load()
	access.Dashboard += "?key=" + key
	return access, err
}
