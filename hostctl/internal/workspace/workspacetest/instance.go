package workspacetest

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Instance implements workspace.Instance, and is also the guest.Route into itself. Its agent always runs.
type Instance struct {
	// Log is the container's output.
	Log string
	// OnRun answers every command but the agent's status. By default, they succeed and print nothing.
	OnRun func(ctx context.Context, command guest.Command) (int, error)
	// Hangs makes Open wait until it is given up on.
	Hangs bool

	backend *Backend
	listed  workspace.Workspace
	// The backend's mutex guards these two.
	state  workspace.State
	memory int64
}

// Prints returns an OnRun for commands that print this text and exit with this code.
func Prints(stdout string, code int) func(context.Context, guest.Command) (int, error) {
	return func(_ context.Context, command guest.Command) (int, error) {
		_, err := io.WriteString(command.Stdout, stdout)
		return code, err
	}
}

func (i *Instance) locked(change func()) error {
	i.backend.mu.Lock()
	defer i.backend.mu.Unlock()
	change()
	return nil
}

// Open implements workspace.Container.
func (i *Instance) Open(ctx context.Context, w *workspace.Workspace) error {
	if i.Hangs {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	i.backend.mu.Lock()
	defer i.backend.mu.Unlock()
	if !slices.Contains(i.backend.instances, i) {
		return fault.New(fault.NotFound, "%s has been removed", w.Name).Next("Check the name.")
	}
	w.State, w.MaxMemory, w.Dir, w.ProjectDir = i.state, i.memory, "/work", "/work"
	w.Guest = guest.Guest{Route: i, Dir: w.Dir}
	return nil
}

// StartWithoutHooks implements workspace.Container.
func (i *Instance) StartWithoutHooks(context.Context) error {
	return i.locked(func() { i.state = workspace.Running })
}

// Limit implements workspace.Container.
func (i *Instance) Limit(_ context.Context, w *workspace.Workspace, request *workspace.Request) error {
	w.MaxMemory = request.Resources.Memory
	return i.locked(func() { i.memory = w.MaxMemory })
}

// MemoryUsed implements workspace.Container.
func (i *Instance) MemoryUsed(context.Context) (int64, error) { return 1 << 20, nil }

// Logs implements workspace.Container.
func (i *Instance) Logs(_ context.Context, _ bool, stdout, _ io.Writer) error {
	_, err := io.WriteString(stdout, i.Log)
	return err
}

// ExitError implements workspace.Container.
func (i *Instance) ExitError(context.Context, workspace.Workspace) error { return nil }

// Start implements workspace.Instance.
func (i *Instance) Start(ctx context.Context, _ workspace.Workspace, _ workspace.Request) error {
	return i.StartWithoutHooks(ctx)
}

// Stop implements workspace.Instance.
func (i *Instance) Stop(context.Context, workspace.Console) error {
	return i.locked(func() { i.state = workspace.Stopped })
}

// Remove implements workspace.Instance. Like a real backend, it does nothing once ctx has ended.
func (i *Instance) Remove(ctx context.Context, _ bool, _ workspace.Console) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return i.locked(func() {
		i.backend.instances = slices.DeleteFunc(i.backend.instances, func(other *Instance) bool { return other == i })
	})
}

// EditorCommand implements workspace.Instance.
func (i *Instance) EditorCommand(w workspace.Workspace, ide string) []string {
	return []string{ide, w.Name}
}

// Run implements guest.Route.
func (i *Instance) Run(ctx context.Context, command guest.Command) (int, error) {
	switch {
	case slices.Equal(command.Argv, []string{contract.Binary, "status", "--json"}):
		return 0, json.NewEncoder(command.Stdout).Encode(contract.Status{Running: true, Roots: []string{"/work"}})
	case i.OnRun != nil:
		return i.OnRun(ctx, command)
	}
	return 0, nil
}

// ReadFile implements guest.Route. The container has no files.
func (i *Instance) ReadFile(_ context.Context, name string) ([]byte, error) {
	return nil, fault.New(fault.NotFound, "there is no %s", name).Next("Check the path.")
}

// Unpack implements guest.Route.
func (i *Instance) Unpack(context.Context, io.Reader) error { return nil }

// Architecture implements guest.Route.
func (i *Instance) Architecture(context.Context) (string, error) { return "amd64", nil }
