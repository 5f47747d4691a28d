package backend

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// createPlain makes a container from a plain image. The agent is its only
// command, so the agent is copied in before the container first starts.
func (b Docker) createPlain(ctx context.Context, p *workspace.Plan) (w workspace.Workspace, err error) {
	image := p.ImageOrDefault()
	if err := b.ensureImage(ctx, image, p); err != nil {
		return w, err
	}
	info, err := b.Engine.Info(ctx)
	if err != nil {
		return w, err
	}
	uid, gid, err := owner(p.Folder)
	if err != nil {
		return w, err
	} else if info.Rootless {
		uid, gid = 0, 0
	}
	if info.SELinux {
		if err := checkRelabel(p.Folder); err != nil {
			return w, err
		}
		p.Say("The engine uses SELinux, so the files in %s get the label that containers share", p.Folder)
	}

	network := p.Network
	if p.Isolate {
		network = docker.NoNetwork
	}
	p.Say("Creating %s from %s", p.Name, image)
	id, err := b.Engine.Create(ctx, docker.Spec{
		Name: "bulkhead-" + p.Name, Hostname: p.Name, Image: image, Network: network, Relabel: info.SELinux,
		User: fmt.Sprintf("%d:%d", uid, gid), Folder: p.Folder, Dir: "/workspaces/" + p.Name,
		Command:   []string{contract.Binary, "start", "--hold"},
		Resources: docker.Resources{Memory: cmp.Or(p.Resources.Memory, defaultMemory(info, 0, p.Console)), CPUs: p.Resources.CPUs},
		Labels:    map[string]string{versionLabel: labelsVersion, kindLabel: plainKind, nameLabel: p.Name, folderLabel: p.Folder},
	})
	if err != nil {
		return w, err
	}
	p.OnFailure(func(ctx context.Context) error { return b.Engine.Remove(ctx, docker.Container{ID: id}) })
	if w, err = b.inspect(ctx, id); err != nil {
		return w, err
	}
	if err := w.Instance.Open(ctx, &w); err != nil {
		return w, err
	}
	account, err := b.accountFiles(ctx, id, uid, gid)
	if err != nil {
		return w, err
	}
	if err := w.Guest.Install(ctx, b.Bundle, p.Agent, account...); err != nil {
		return w, err
	}
	return w, w.Instance.StartWithoutHooks(ctx)
}

// accountFiles returns the files that give a container's user a name and a home. Root has both.
func (b Docker) accountFiles(ctx context.Context, id string, uid, gid int) ([]guest.File, error) {
	if uid == 0 {
		return nil, nil
	}
	passwd, err := docker.Route{Engine: b.Engine, ID: id}.ReadFile(ctx, "/etc/passwd")
	if err != nil && fault.CodeOf(err) != fault.NotFound {
		return nil, err
	}
	return guest.Account(passwd, uid, gid), nil
}

// checkRelabel refuses a folder that the engine cannot or should not relabel for SELinux.
func checkRelabel(folder string) error {
	if strings.Contains(folder, ":") {
		return fault.New(fault.InvalidArgument, "Docker cannot label %s for SELinux, because its path has a colon", folder).
			Next("Rename the folder, or work in a clone with --branch.")
	}
	if home, err := os.UserHomeDir(); err == nil && (workspace.SameFile(folder, home) || clone.IsWithin(home, folder)) {
		return fault.New(fault.Denied, "labelling %s for SELinux would change your whole home folder, and could stop logins over SSH", folder).
			Next("Give a project's own folder.")
	}
	return nil
}

// ensureImage pulls an image if the engine lacks it.
func (b Docker) ensureImage(ctx context.Context, image string, p *workspace.Plan) error {
	if has, err := b.Engine.HasImage(ctx, image); has || err != nil {
		return err
	}
	if p.NeverPull {
		return fault.New(fault.NotFound, "the engine does not have the image %s, and pulling is off", image).
			Next("Pull or build it, or name another with --image.")
	}
	p.Say("Pulling %s", image)
	return b.Engine.Pull(ctx, image, p.Progress)
}
