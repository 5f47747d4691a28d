package workspace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/guest"
)

// plan is a creation under way.
type plan struct {
	Request
	before inventory
	folder string
	origin *clone.Origin
	// freshClone is set while the folder is a clone that no container has had.
	freshClone bool
	// config is nil for a plain image.
	config *devcontainer.Config
	// agentInstalled is set by a backend that has installed the agent with its settings.
	agentInstalled bool
	undo           []func(context.Context) error
}

// Create makes a workspace, and returns when its agent answers.
func (h *Host) Create(ctx context.Context, request Request) (Report, error) {
	return h.bringUp(ctx, request, false)
}

// Up is Create, except that it starts the source's workspace if there is one.
// The source may then also be that workspace's name.
func (h *Host) Up(ctx context.Context, request Request) (Report, error) {
	if _, err := os.Stat(request.Source); err != nil && checkName(request.Source) == nil && request.Name == "" {
		w, err := h.Find(ctx, request.Source)
		if err != nil {
			return Report{}, err
		}
		return h.resume(ctx, w, request)
	}
	return h.bringUp(ctx, request, true)
}

func (h *Host) bringUp(ctx context.Context, request Request, reuse bool) (Report, error) {
	source, err := request.check()
	if err != nil {
		return Report{}, err
	}
	unlock, err := h.lock(ctx, cmp.Or(request.Name, baseName(source)), request.Console)
	if err != nil {
		return Report{}, err
	}
	defer unlock()

	all := h.survey(ctx)
	existing := all.where(func(w Workspace) bool { return w.isFrom(source) && (request.Name == "" || w.Name == request.Name) })
	if len(existing) > 0 && reuse {
		w, err := h.openOnly(ctx, existing, request.Source)
		if err != nil {
			return Report{}, err
		}
		return h.resume(ctx, w, request)
	} else if len(existing) > 0 {
		return Report{}, fault.New(clone.Exists, "%s already has the workspace %s", existing[0].Source, existing[0].Name).
			Next("Start it with `hostctl start %s`, or choose another name for a second one.", existing[0].Name)
	}

	p := &plan{Request: request, before: all, folder: source.Folder, origin: h.Clones.OriginOf(source.Folder)}
	if p.Name, err = all.freeName(request.Name, source); err != nil {
		return Report{}, err
	}
	report, err := h.make(ctx, p, source)
	if err != nil {
		return Report{}, errors.Join(err, h.rollBack(ctx, p))
	}
	return report, nil
}

func (all inventory) freeName(wanted string, source clone.Source) (string, error) {
	candidates := []string{wanted}
	if base := baseName(source); wanted == "" {
		candidates = []string{base, tagged(base, project(source.Folder, source.Origin))}
	}
	var owners []Workspace
	for _, name := range candidates {
		if owners = all.where(func(w Workspace) bool { return w.Name == name || w.alias() == name }); len(owners) == 0 {
			return name, nil
		}
	}
	return "", fault.New(clone.Exists, "the name %s belongs to the workspace of %s", owners[0].Name, owners[0].Source).Next("Choose another name.")
}

// rollBack removes what a failed creation made. It also runs after Ctrl-C, so
// it ignores the cancellation of ctx. Each step has its own time limit.
func (h *Host) rollBack(ctx context.Context, p *plan) error {
	ctx = context.WithoutCancel(ctx)
	if len(p.undo) > 0 || p.freshClone {
		p.say("Removing what was made of %s", p.Name)
	}
	var image string
	if p.freshClone {
		image = h.imageUsing(ctx, p.folder)
	}
	for _, step := range slices.Backward(p.undo) {
		// If a container cannot be removed, the clone that it mounts must stay too.
		if err := step(ctx); err != nil {
			return err
		}
	}
	if !p.freshClone {
		return nil
	}
	return h.removeClone(ctx, p.folder, image)
}

func (h *Host) make(ctx context.Context, p *plan, source clone.Source) (Report, error) {
	if p.Provider != "" {
		p.Backend = DevPod
	}
	if err := h.reachable(p); err != nil {
		return Report{}, err
	}
	credential, err := h.credential(ctx, p.Request, source)
	if err != nil {
		return Report{}, err
	}
	if source.Origin != nil {
		if p.folder, err = h.Clones.Make(ctx, p.Name, *source.Origin, p.Progress); err != nil {
			return Report{}, err
		}
		p.origin, p.freshClone = source.Origin, true
	}
	if err := h.readConfig(ctx, p); err != nil {
		return Report{}, err
	}
	w, err := h.backend(p.Backend).create(ctx, p)
	if err != nil {
		return Report{}, err
	}
	if w, err = h.limit(ctx, w, &p.Request); err != nil {
		return Report{}, err
	}
	return h.furnish(ctx, w, p, credential)
}

// reachable returns why the plan's backend cannot be used, if it cannot.
func (h *Host) reachable(p *plan) error {
	switch {
	case p.Backend != DevPod:
		return p.before.dockerErr
	case h.DevPod == nil:
		return devpod.Missing()
	}
	return p.before.devpodErr
}

func (h *Host) credential(ctx context.Context, request Request, source clone.Source) ([]byte, error) {
	if !request.GitCredentials {
		return nil, nil
	}
	credential, err := h.Clones.Git.Credential(ctx, source)
	for line := range strings.Lines(string(credential)) {
		// A folder's origin is in a file that its agent may have changed.
		if host, ok := strings.CutPrefix(line, "host="); ok {
			request.say("Lending your git login for %q", strings.TrimSpace(host))
		}
	}
	return credential, err
}

// furnish starts the agent, and meanwhile tells git who the user is.
func (h *Host) furnish(ctx context.Context, w Workspace, p *plan, credential []byte) (Report, error) {
	introduced := make(chan error, 1)
	go func() {
		// A clone got its identity when it was made, and git on the host must not open it again.
		folder := p.folder
		if p.origin != nil {
			folder = ""
		}
		identity := h.Clones.Git.Identity(ctx, folder)
		introduced <- w.guest.SetUpGit(ctx, w.ProjectDir(), identity.Name, identity.Email)
	}()
	settings := p.Agent
	if p.agentInstalled {
		settings = guest.Settings{}
	}
	status, err := w.guest.Ensure(ctx, h.Bundle, settings)
	if problem := <-introduced; problem != nil && err == nil && ctx.Err() == nil {
		p.say("%v", problem)
	}
	if err == nil && credential != nil {
		err = w.guest.Lend(ctx, credential)
	}
	if err != nil {
		return Report{}, h.explainExit(ctx, w, err)
	}
	return w.report(&status), context.Cause(ctx)
}
