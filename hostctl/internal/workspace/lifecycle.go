package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/internal/fault"
)

// Start starts a workspace, and returns when its agent answers. The agent is
// added if it is absent.
func (h *Host) Start(ctx context.Context, w Workspace, ide string, console Console) (Report, error) {
	return h.resume(ctx, w, Request{Console: console, IDE: ide})
}

// resume starts an existing workspace, and applies the request's limits and agent settings to it.
func (h *Host) resume(ctx context.Context, w Workspace, request Request) (Report, error) {
	if err := cmp.Or(checkOptions(request.IDE), request.Agent.Check(), w.checkMadeAs(request), w.checkAccess(request)); err != nil {
		return Report{}, err
	}
	wasReady := w.State == Running && w.Isolated
	if w.Allowlist != nil {
		var err error
		if w, err = h.isolate(ctx, w, request.Console); err != nil {
			return Report{}, err
		}
		request.Agent.ProxyFor, request.Access.Optional = w.Name, nil
		if err := h.grant(ctx, w, request.Access, request.Console); err != nil {
			return Report{}, err
		}
	}
	credential, err := h.credential(ctx, request, clone.Source{Folder: w.Folder, Origin: w.origin})
	if err != nil {
		return Report{}, err
	}
	mayGetNewContainer := w.Ephemeral && (w.State != Running || request.Resources != (Resources{}))
	if w.State != Running || request.IDE != "" {
		if err := w.Instance.Start(ctx, w, request); err != nil {
			return Report{}, err
		}
		if w, err = h.Refresh(ctx, w); err != nil {
			return Report{}, err
		}
	}
	if request.Resources != (Resources{}) {
		if err := w.Instance.Limit(ctx, &w, &request); err != nil {
			return Report{}, err
		}
	}
	if mayGetNewContainer {
		return h.provision(ctx, w, request, credential)
	}
	status, err := h.EnsureAgent(ctx, w, request.Agent)
	if err == nil && w.Allowlist != nil {
		w.HasStartHook = w.HasStartHook && !wasReady
		err = h.finishStart(ctx, w, false, request.Console)
	}
	if err == nil && credential != nil {
		err = w.Guest.StoreCredential(ctx, credential)
	}
	return w.report(&status), preferExitError(ctx, w, err)
}

// checkMadeAs refuses a request that differs from the workspace in something that cannot be changed.
func (w Workspace) checkMadeAs(request Request) error {
	if request.InPlace && w.Ephemeral {
		return ErrNotInPlace
	}
	if request.Config != "" {
		request.Config = filepath.Clean(request.Config)
	}
	for _, setting := range []struct{ flag, wanted, has string }{
		{"--image", request.Image, w.Image},
		{"--config", request.Config, filepath.Clean(w.Config)},
		{"--network", request.Network, w.Network},
		{"--backend", request.Backend, w.Backend},
		{"--provider", request.Provider, w.Provider},
		{"--kube-context", request.Cluster.Context, w.Cluster.Context},
		{"--namespace", request.Cluster.Namespace, w.Cluster.Namespace},
		{"--storage-class", request.Cluster.StorageClass, w.Cluster.StorageClass},
		{"--branch", request.Branch, w.Branch},
	} {
		if setting.wanted != "" && setting.wanted != setting.has {
			return fault.New(clone.Exists, "the workspace %s was not made with %s %s", w.Name, setting.flag, setting.wanted).
				Next("Delete it first, or make a second one with --name.")
		}
	}
	return nil
}

// preferExitError replaces the error of a command with the reason why its container exited, if it did.
func preferExitError(ctx context.Context, w Workspace, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return cmp.Or(w.Instance.ExitError(ctx, w), err)
}

// Stop stops a workspace. Its files stay.
func (h *Host) Stop(ctx context.Context, w Workspace, console Console) (Report, error) {
	// The counts are for listings while it is stopped. A workspace that cannot give them must still stop.
	const countLimit = 5 * time.Second
	if baseline, _ := h.Clones.Baseline(w.baselineKey()); baseline != nil {
		_, _ = h.activity(ctx, w, countLimit)
	}
	if err := w.Instance.Stop(ctx, console); err != nil {
		return Report{}, err
	}
	w.State, w.WhyDown = Stopped, ""
	return w.report(nil), nil
}
