package workspace

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
)

// Start starts a workspace, and returns when its agent answers. The agent is
// added if it is absent.
func (h *Host) Start(ctx context.Context, w Workspace, ide string, console Console) (Report, error) {
	return h.resume(ctx, w, Request{Console: console, IDE: ide})
}

// resume starts a workspace, with those parts of a request that can be changed.
func (h *Host) resume(ctx context.Context, w Workspace, request Request) (Report, error) {
	if err := cmp.Or(checkOptions(request.IDE), checkEditor(w.Backend, request.IDE), request.Agent.Check(), w.canBecome(request)); err != nil {
		return Report{}, err
	}
	credential, err := h.credential(ctx, request, clone.Source{Folder: w.Folder, Origin: w.origin})
	if err != nil {
		return Report{}, err
	}
	if w.State != Running || (w.Backend == DevPod && request.IDE != "") {
		if err := h.backend(w.Backend).start(ctx, w, request.IDE, request.Console); err != nil {
			return Report{}, err
		}
		if w, err = h.Refresh(ctx, w); err != nil {
			return Report{}, err
		}
	}
	if request.Resources != (docker.Resources{}) {
		if w, err = h.limit(ctx, w, &request); err != nil {
			return Report{}, err
		}
	}
	status, err := w.guest.Ensure(ctx, h.Bundle, request.Agent)
	if err == nil && credential != nil {
		err = w.guest.Lend(ctx, credential)
	}
	return w.report(&status), h.explainExit(ctx, w, err)
}

// canBecome refuses to pass over a wish that only a new workspace could meet.
func (w Workspace) canBecome(request Request) error {
	var image, network string
	config := w.record.DevContainerPath
	if w.local != nil {
		image, network = w.local.Image, w.local.Network
	}
	if w.kind == devcontainerKind {
		config, _ = filepath.Rel(w.Folder, w.configPath()) // Without one, none matches.
	}
	if request.Config != "" {
		request.Config = filepath.Clean(request.Config)
	}
	for _, setting := range []struct{ flag, wanted, has string }{
		{"--image", request.Image, cmp.Or(w.record.DevContainerImage, image)},
		{"--config", request.Config, filepath.Clean(config)},
		{"--network", request.Network, network},
		{"--backend", string(request.Backend), string(w.Backend)},
		{"--provider", request.Provider, w.Provider},
		{"--branch", request.Branch, w.Branch},
	} {
		if setting.wanted != "" && setting.wanted != setting.has {
			return fault.New(clone.Exists, "the workspace %s was not made with %s %s", w.Name, setting.flag, setting.wanted).
				Next("Delete it first, or make a second one with --name.")
		}
	}
	return nil
}

// explainExit replaces an error with the container's last words, if it has exited.
func (h *Host) explainExit(ctx context.Context, w Workspace, err error) error {
	if err == nil || ctx.Err() != nil || w.local == nil {
		return err
	}
	var log program.Tail
	if h.Docker.Logs(ctx, *w.local, false, &log, &log) != nil {
		return err
	}
	// The engine may take a moment to record the exit that this complaint caused.
	if complaint := guest.Complaint(log.Summary()); complaint != nil && w.kind == plainKind {
		return complaint
	}
	if now, openErr := h.open(ctx, w); openErr != nil || now.State == Running {
		return err
	}
	return fault.New(guest.AgentFailed, "the container of %s exited: %s", w.Name, cmp.Or(log.Summary(), "it printed nothing")).
		Next("Check its image, its memory limit and the agent's flags.")
}

// Stop stops a workspace, with the other services of its Compose project.
func (h *Host) Stop(ctx context.Context, w Workspace, console Console) (Report, error) {
	if err := h.backend(w.Backend).stop(ctx, w, console); err != nil {
		return Report{}, err
	}
	w.State = Stopped
	return w.report(nil), nil
}

// Connect opens an MCP connection to a running workspace's agent, which is
// added if a rebuild has left the container without one.
func (h *Host) Connect(ctx context.Context, w Workspace) (*guest.Stream, error) {
	inside, err := w.Inside()
	if err != nil {
		return nil, err
	}
	stream, err := inside.Connect(ctx)
	if errors.Is(err, guest.ErrNoAgent) {
		if _, err = inside.Ensure(ctx, h.Bundle, guest.Settings{}); err == nil {
			return inside.Connect(ctx)
		}
	}
	return stream, err
}
