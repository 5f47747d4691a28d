package workspace

import (
	"cmp"
	"context"
	"path/filepath"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/program"
)

// devpodBackend keeps workspaces through DevPod. It is always given a folder,
// never a URL, so that the configuration has been vetted before DevPod runs it.
type devpodBackend struct{ *Host }

func (b devpodBackend) create(ctx context.Context, p *plan) (Workspace, error) {
	creation := devpod.Creation{ID: p.Name, Folder: p.folder, Image: p.Image, IDE: p.IDE}
	switch {
	case p.Network != "":
		return Workspace{}, fault.New(fault.InvalidArgument, "--network cannot be applied through DevPod").
			Next("Put it in the runArgs of devcontainer.json, or in the provider's options.")
	case p.config == nil:
		creation.Image = p.image()
		p.say("DevPod will write a .devcontainer.json into %s.", p.folder)
	case p.config.Marked:
		return Workspace{}, fault.New(devcontainer.Invalid, "%s starts with a byte order mark, which DevPod cannot read", p.config.Path).
			Next("Save it as UTF-8 without a BOM.")
	default:
		creation.Config, _ = filepath.Rel(p.folder, p.config.Path) // The file was found under the folder.
	}
	var err error
	if creation.Provider, err = b.provider(ctx, p); err != nil {
		return Workspace{}, err
	}
	if p.config == nil && p.freshClone {
		if err := b.Clones.Ignore(p.folder, "/.devcontainer.json"); err != nil {
			return Workspace{}, err
		}
	}
	if lends, err := b.DevPod.LendsCredentials(ctx); err == nil && lends && !p.GitCredentials {
		p.say("%s", devpod.LendingNotice)
	}

	p.undo = append(p.undo, func(ctx context.Context) error {
		w, err := b.Find(ctx, p.Name)
		if fault.CodeOf(err) == fault.NotFound {
			return nil
		}
		w.Name = p.Name
		return b.remove(ctx, w, true, p.Console)
	})
	if err := b.DevPod.Create(ctx, creation, p.Progress); err != nil {
		return Workspace{}, err
	}
	return b.Find(ctx, p.Name)
}

// provider returns the provider to name, or "" for DevPod's own default. A new
// DevPod has none, so its built-in docker provider is added when that is meant.
func (b devpodBackend) provider(ctx context.Context, p *plan) (string, error) {
	wanted := cmp.Or(p.Provider, b.DevPod.Provider)
	if wanted != "" && wanted != "docker" {
		return wanted, nil
	}
	installed, err := b.DevPod.Providers(ctx)
	if err != nil || len(installed) > 0 {
		return wanted, err
	}
	return wanted, b.DevPod.AddProvider(ctx, "docker", nil, p.Progress)
}

// start vets the configuration again, since every `devpod up` reads it anew.
func (b devpodBackend) start(ctx context.Context, w Workspace, ide string, console Console) error {
	if folder := b.DevPod.Layout(w.record).Project; folder != "" {
		config, err := loadConfig(folder, w.record.DevContainerPath)
		if config != nil {
			err = b.vet(ctx, config, w.origin, console)
		}
		if err != nil {
			return err
		}
	}
	return b.DevPod.Start(ctx, w.record, ide, console.Progress)
}

// stop asks DevPod even if the container is down, since its machine may not be.
func (b devpodBackend) stop(ctx context.Context, w Workspace, console Console) error {
	err := b.DevPod.Stop(ctx, w.Name, console.Progress)
	if fault.CodeOf(err) == program.Failed {
		if state, _ := b.DevPod.MachineState(ctx, w.Name); state == devpod.Stopped || state == devpod.NotFound {
			return nil
		}
	}
	return err
}

func (b devpodBackend) remove(ctx context.Context, w Workspace, force bool, console Console) error {
	if err := b.DevPod.Delete(ctx, w.Name, force, console.Progress); err != nil || w.local == nil {
		return err
	}
	return b.removeState(ctx, w.local.Container)
}

// Providers lists where workspaces can run. Without DevPod, that is the engine.
func (h *Host) Providers(ctx context.Context) ([]devpod.Provider, error) {
	if h.DevPod == nil {
		return []devpod.Provider{{
			Name: string(Docker), Description: "The Docker engine, without DevPod", Default: true, Options: []string{},
		}}, nil
	}
	return h.DevPod.Providers(ctx)
}

// AddProvider installs a DevPod provider.
func (h *Host) AddProvider(ctx context.Context, source string, options devpod.Options, console Console) error {
	if h.DevPod == nil {
		return devpod.Missing()
	}
	return h.DevPod.AddProvider(ctx, source, options, console.Progress)
}
