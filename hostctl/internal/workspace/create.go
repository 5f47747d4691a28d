package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/network"
	"bulkhead/internal/fault"
)

// Plan is a creation in progress. Its Name is always set.
type Plan struct {
	Request
	// Folder is the project on the host, which may be a clone.
	Folder string
	// FreshClone means that Folder was cloned for this creation, so no container has written to it yet.
	FreshClone bool
	// File is the project's devcontainer.json, or nil for a plain image.
	File *devcontainer.Config
	// Isolate means that the workspace gets an allowlist, and SkipHooks that its hooks must wait for that.
	Isolate, SkipHooks bool

	backend Backend
	before  inventory
	origin  *clone.Origin
	project network.Project
	undo    []func(context.Context) error
}

// Cloned reports whether Folder is one of hostctl's clones.
func (p *Plan) Cloned() bool { return p.origin != nil }

// Existing returns the workspaces that were there before the creation began.
func (p *Plan) Existing() []Workspace { return p.before.workspaces }

// OnFailure adds a step that runs if the creation fails. The last step added runs first.
func (p *Plan) OnFailure(undo func(context.Context) error) { p.undo = append(p.undo, undo) }

// Create makes a workspace, and returns when its agent answers.
func (h *Host) Create(ctx context.Context, request Request) (Report, error) {
	return h.createOrReuse(ctx, request, false)
}

// Up is Create, except that it starts the source's workspace if there is one.
// The source may then also be that workspace's name, or its branch.
func (h *Host) Up(ctx context.Context, request Request) (Report, error) {
	if _, err := clone.Parse(request.Source, ""); err != nil && request.Source != "" && request.Name == "" {
		w, err := h.Find(ctx, request.Source)
		if err == nil {
			return h.resume(ctx, w, request)
		} else if CheckName(request.Source) == nil || fault.CodeOf(err) == fault.InvalidArgument {
			return Report{}, err
		}
	}
	return h.createOrReuse(ctx, request, true)
}

func (h *Host) createOrReuse(ctx context.Context, request Request, reuse bool) (Report, error) {
	backend, backendErr := h.backendFor(request)
	source, sourceErr := request.parseSource()
	if err := cmp.Or(request.check(), backendErr, sourceErr); err != nil {
		return Report{}, err
	}
	unlock, err := h.Lock(ctx, cmp.Or(request.Name, defaultName(source)), request.Console)
	if err != nil {
		return Report{}, err
	}
	defer unlock()

	all := h.inventory(ctx)
	existing := all.where(func(w Workspace) bool { return w.isFrom(source) && (request.Name == "" || w.Name == request.Name) })
	if len(existing) > 0 && reuse {
		w, err := openOne(ctx, existing, request.Source)
		if err != nil {
			return Report{}, err
		}
		return h.resume(ctx, w, request)
	} else if len(existing) > 0 {
		return Report{}, fault.New(clone.Exists, "%s already has the workspace %s", existing[0].Source, existing[0].Name).
			Next("Start it with `hostctl start %s`, or choose another name for a second one.", existing[0].Name)
	}

	p := &Plan{Request: request, Folder: source.Folder, backend: backend, before: all, origin: h.Clones.OriginOf(source.Folder)}
	if p.Name, err = all.freeName(request.Name, source); err != nil {
		return Report{}, err
	}
	report, err := h.create(ctx, p, source)
	if err != nil {
		return Report{}, errors.Join(err, h.rollBack(ctx, p))
	}
	return report, nil
}

func (h *Host) create(ctx context.Context, p *Plan, source clone.Source) (Report, error) {
	if err := p.before.errorOf(p.backend); err != nil {
		return Report{}, err
	}
	if p.GitCredentials && (p.Access.Defaults || p.Access.explicit()) {
		return Report{}, errLoginInside
	}
	credential, err := h.credential(ctx, p.Request, source)
	if err != nil {
		return Report{}, err
	}
	if source.Origin != nil {
		if p.Folder, err = h.Clones.Make(ctx, p.Name, *source.Origin, p.Progress); err != nil {
			return Report{}, err
		}
		p.origin, p.FreshClone = source.Origin, true
	}
	if err := h.readConfig(ctx, p); err != nil {
		return Report{}, err
	}
	if err := h.planAllowlist(ctx, p, source); err != nil {
		return Report{}, err
	}
	w, err := p.backend.Create(ctx, p)
	if err != nil {
		return Report{}, err
	}
	if w, err = open(ctx, h.identify(w)); err != nil {
		return Report{}, err
	}
	// A dev container that is built again keeps its settings, as it keeps its volume. Any other starts anew.
	if !w.KnownByFolder || p.FreshClone || !w.kept.Exists() {
		if err := w.kept.Remove(); err != nil {
			return Report{}, err
		}
		p.OnFailure(func(context.Context) error { return w.kept.Remove() })
	}
	if err := w.Instance.Limit(ctx, &w, &p.Request); err != nil {
		return Report{}, err
	}
	if !p.Isolate {
		return h.provision(ctx, w, p.Request, credential)
	}
	if w, err = h.restrict(ctx, w, p); err != nil {
		return Report{}, err
	}
	report, err := h.provision(ctx, w, p.Request, nil)
	if err != nil {
		return Report{}, err
	}
	return report, h.finishStart(ctx, w, p.SkipHooks, p.Console)
}

// credential returns the user's git login for the source if the request asks for it, and otherwise nil.
func (h *Host) credential(ctx context.Context, request Request, source clone.Source) ([]byte, error) {
	if !request.GitCredentials {
		return nil, nil
	}
	credential, err := h.Clones.Git.Credential(ctx, source)
	for line := range strings.Lines(string(credential)) {
		// The user must see the host. For a folder it comes from .git/config, which an agent may have changed.
		if host, ok := strings.CutPrefix(line, "host="); ok {
			request.Say("Lending your git login for %q", strings.TrimSpace(host))
		}
	}
	return credential, err
}

// provision starts the agent in a new container, and sets up git at the same time.
// A failure to set up git is only a warning.
func (h *Host) provision(ctx context.Context, w Workspace, request Request, credential []byte) (Report, error) {
	gitDone := make(chan error, 1)
	go func() {
		// A clone got its identity when it was made, and git on the host must not open it again.
		folder := w.Folder
		if w.Cloned {
			folder = ""
		}
		identity := h.Clones.Git.Identity(ctx, folder)
		gitDone <- w.Guest.SetUpGit(ctx, w.ProjectDir, identity.Name, identity.Email)
	}()
	status, err := h.EnsureAgent(ctx, w, request.Agent)
	if gitErr := <-gitDone; gitErr != nil && err == nil && ctx.Err() == nil {
		request.Say("%v", gitErr)
	}
	if err == nil && credential != nil {
		err = w.Guest.StoreCredential(ctx, credential)
	}
	if err != nil {
		return Report{}, preferExitError(ctx, w, err)
	}
	return w.report(&status), context.Cause(ctx)
}

// rollBack removes what a failed creation made. It also runs after Ctrl-C, so
// it ignores the cancellation of ctx. Each step has its own time limit.
func (h *Host) rollBack(ctx context.Context, p *Plan) error {
	ctx = context.WithoutCancel(ctx)
	if len(p.undo) > 0 || p.FreshClone {
		p.Say("Removing what was made of %s", p.Name)
	}
	var image string
	if p.FreshClone {
		image = h.Engine.ImageUsing(ctx, p.Folder)
	}
	for _, step := range slices.Backward(p.undo) {
		// If a container cannot be removed, the clone that it mounts must stay too.
		if err := step(ctx); err != nil {
			return err
		}
	}
	if !p.FreshClone {
		return nil
	}
	return h.removeClone(ctx, p.Folder, image)
}
