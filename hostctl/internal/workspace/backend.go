package workspace

import (
	"context"
	"io"
	"strings"

	"bulkhead/internal/fault"
)

// Backend makes and lists workspaces, as Docker or DevPod does.
type Backend interface {
	Info() BackendInfo
	// List returns its workspaces without contacting any of them. A workspace
	// that has no Name is named after its Folder.
	List(ctx context.Context) ([]Workspace, error)
	// Create makes a workspace and starts it. Before it makes anything, it gives
	// the plan a step that removes that thing. The agent may still be absent.
	Create(ctx context.Context, plan *Plan) (Workspace, error)
}

// BackendInfo says what a backend is called and what it can do.
type BackendInfo struct {
	// Name is the value of --backend, and Title is its name in a sentence.
	Name, Title string
	// NotInstalled is the error for a backend whose program is missing, and otherwise nil.
	NotInstalled error
	// HasProviders means that it takes Request.Provider.
	HasProviders bool
	// BuildsConfigs means that it can build from a devcontainer.json.
	BuildsConfigs bool
	// AlwaysReadsConfig means that it reads the devcontainer.json even if the request names an image.
	AlwaysReadsConfig bool
	// Isolates means that its instances implement Isolator.
	Isolates bool
}

// Instance is a backend's handle on one workspace.
type Instance interface {
	Container
	// Start starts the workspace, runs its hooks and prepares it for an editor.
	// It is also called on a running workspace if the request names an editor.
	Start(ctx context.Context, w Workspace, request Request) error
	Stop(ctx context.Context, console Console) error
	// Remove deletes the workspace. With force, a provider that does not answer is no obstacle.
	Remove(ctx context.Context, force bool, console Console) error
	// EditorCommand returns the command line that opens the workspace in an editor.
	EditorCommand(w Workspace, ide string) []string
}

// Container is the part of an Instance that depends on where its container
// runs. One backend can have several, such as a local and a remote one.
type Container interface {
	// Open brings w up to date and fills in the rest of its Details.
	Open(ctx context.Context, w *Workspace) error
	// StartWithoutHooks makes it possible to run a command in a stopped workspace that is not Ephemeral.
	StartWithoutHooks(ctx context.Context) error
	// Limit applies the request's Resources and updates w. If the container
	// cannot be limited, it may give the request's agent a budget instead.
	Limit(ctx context.Context, w *Workspace, request *Request) error
	// MemoryUsed returns the bytes in use, or 0 if that cannot be known.
	MemoryUsed(ctx context.Context) (int64, error)
	// Logs copies the output of the container's own command.
	Logs(ctx context.Context, follow bool, stdout, stderr io.Writer) error
	// ExitError returns why the container exited, or nil if it runs or that is not known.
	ExitError(ctx context.Context, w Workspace) error
}

// Engine is the local container engine, for work on containers that no backend lists.
type Engine interface {
	// Container returns any container, by its name or id, as a workspace.
	Container(ctx context.Context, name string) (Workspace, error)
	// FindAttached returns the container of this name if the agent was attached to it.
	FindAttached(ctx context.Context, name string) (Workspace, bool)
	// ImageUsing returns the image of a container that mounts the folder, or "" if none does.
	ImageUsing(ctx context.Context, folder string) string
	// EmptyAsRoot removes what a folder holds, by running a container of the image as root.
	EmptyAsRoot(ctx context.Context, folder, image string) error
}

// firstBackend returns the first backend that matches, or nil.
func (h *Host) firstBackend(matches func(BackendInfo) bool) Backend {
	for _, backend := range h.Backends {
		if matches(backend.Info()) {
			return backend
		}
	}
	return nil
}

// backendFor returns the backend that a request names, or that its provider implies, or else the default.
func (h *Host) backendFor(request Request) (Backend, error) {
	named := h.firstBackend(func(info BackendInfo) bool { return request.Backend == "" || info.Name == request.Backend })
	if named == nil {
		var names []string
		for _, backend := range h.Backends {
			names = append(names, backend.Info().Name)
		}
		return nil, fault.New(fault.InvalidArgument, "%q is not a backend", request.Backend).Next("Use %s.", strings.Join(names, " or "))
	}
	withProviders := h.firstBackend(func(info BackendInfo) bool { return info.HasProviders })
	switch {
	case request.Provider == "" || named.Info().HasProviders || withProviders == nil:
		return named, nil
	case request.Backend == "":
		return withProviders, nil
	}
	return nil, fault.New(fault.InvalidArgument, "a provider belongs to %s", withProviders.Info().Title).
		Next("Leave out --backend %s, or the provider.", request.Backend)
}
