package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/internal/contract"
)

// keptSettings returns the place for a workspace's settings. One that an editor may rebuild under
// another name is known by its devcontainer.json.
func (h *Host) keptSettings(w Workspace) guest.KeptSettings {
	key := []string{w.Backend, w.Context, w.Folder, w.Name}
	if w.KnownByFolder {
		key = []string{w.Folder, w.Config}
	}
	return guest.KeptSettings(filepath.Join(h.SettingsDir, fmt.Sprintf("%.12x.json", sha256.Sum256(fmt.Appendf(nil, "%q", key)))))
}

// EnsureAgent makes sure that a running workspace has an agent, with the given settings on top of
// those that the host keeps for it.
func (h *Host) EnsureAgent(ctx context.Context, w Workspace, given guest.Settings) (contract.Status, error) {
	// A bridge and a `hostctl start` may both find a new container without an agent.
	unlock, err := h.Lock(ctx, w.Name+".agent", Console{Progress: io.Discard})
	if err != nil {
		return contract.Status{}, err
	}
	defer unlock()
	return w.guest().EnsureAgent(ctx, h.Bundle, given)
}

// Connect opens an MCP connection to a running workspace's agent. The container may have been
// replaced since the last one, so it first sees to the agent and its settings.
func (h *Host) Connect(ctx context.Context, w Workspace, toolSet string) (*guest.Stream, error) {
	inside, err := w.Inside()
	if err != nil {
		return nil, err
	}
	if err := w.CheckIsolated(); err != nil {
		return nil, err
	}
	if !w.kept.Exists() {
		if stream, err := inside.Connect(ctx, toolSet); !errors.Is(err, guest.ErrNoAgent) {
			return stream, err
		}
	}
	if _, err := h.EnsureAgent(ctx, w, guest.Settings{}); err != nil {
		return nil, err
	}
	return inside.Connect(ctx, toolSet)
}

// guest returns w.Guest, with its kept settings and the variables that its allowlist gives to commands.
func (w Workspace) guest() guest.Guest {
	inside := w.Guest
	inside.Kept = w.kept
	if w.Allowlist != nil {
		policy, _ := w.Allowlist.Policy().Load() // If the rules cannot be read, the proxy says so.
		inside.ProxyEnv = policy.Env()
	}
	return inside
}
