// Package workspace is the lifecycle of a workspace, over two backends: a
// Docker engine and DevPod. Containers' labels and DevPod's records are its
// only inventory. A creation that fails or is interrupted leaves nothing, and
// a deletion never touches a folder that hostctl did not clone.
package workspace

import (
	"context"
	"fmt"
	"io"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
)

// The codes of what the lifecycle refuses.
const (
	NotRunning  fault.Code = "NOT_RUNNING"
	UnsavedWork fault.Code = "UNSAVED_WORK"
)

// Host is this machine, with the tools that it has.
type Host struct {
	Docker *docker.Engine
	// DevPod and Devcontainer are nil where they are not installed.
	DevPod       *devpod.CLI
	Devcontainer *devcontainer.CLI
	Bundle       guest.Bundle
	Clones       clone.Store
	Trust        trust.Store
	LockDir      string
	Limits       program.Limits
}

// Console is whoever asked for the work.
type Console struct {
	// Progress takes lines of text, hostctl's own and those of outside tools.
	Progress io.Writer
	// Ask is nil where there is no person to ask.
	Ask trust.Ask
}

func (c Console) say(format string, args ...any) {
	fmt.Fprintln(c.Progress, program.StripControls(fmt.Sprintf(format, args...)))
}

// Backend says who keeps a workspace.
type Backend string

// The backends.
const (
	Docker Backend = "docker"
	DevPod Backend = "devpod"
)

// State is how a workspace stands.
type State string

// The states.
const (
	Running State = "running"
	Stopped State = "stopped"
	Busy    State = "busy"
	// Missing is a DevPod workspace whose container or machine has gone.
	Missing State = "missing"
	// Unknown is a DevPod workspace whose provider has not said.
	Unknown State = "unknown"
)

// Workspace is one workspace, as it stood when it was looked up.
type Workspace struct {
	Name    string  `json:"name"`
	State   State   `json:"state"`
	Backend Backend `json:"backend"`
	// Source is the folder or the URL that it was made from.
	Source string `json:"source,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Folder is on the host, and Cloned is whether hostctl made it.
	Folder string `json:"folder,omitempty"`
	Cloned bool   `json:"cloned,omitempty"`
	// Dir and User are inside the container.
	Dir       string `json:"dir,omitempty"`
	User      string `json:"user,omitempty"`
	Container string `json:"container,omitempty"`
	Provider  string `json:"provider,omitempty"`
	Context   string `json:"context,omitempty"`

	kind kind
	// local is the container, if it is on our engine. Only its listing is
	// filled in until the workspace has been opened.
	local  *docker.Details
	record devpod.Record
	// metadata is read from the container's label when the workspace is opened.
	metadata devcontainer.Metadata
	origin   *clone.Origin
	guest    guest.Guest
	// unreachable is why the State is Unknown.
	unreachable error
}

// kind says who made the container, which decides what may be done to it.
type kind string

const (
	plainKind        kind = "plain"
	devcontainerKind kind = "devcontainer"
	devpodKind       kind = "devpod"
	attachedKind     kind = "attached"
)

// backend is what differs between Docker and DevPod.
type backend interface {
	// create returns a running workspace, whose agent may yet be absent. Whether
	// or not it fails, it adds to the plan what would undo it.
	create(ctx context.Context, plan *plan) (Workspace, error)
	start(ctx context.Context, w Workspace, ide string, console Console) error
	stop(ctx context.Context, w Workspace, console Console) error
	remove(ctx context.Context, w Workspace, force bool, console Console) error
}

func (h *Host) backend(name Backend) backend {
	if name == DevPod {
		return devpodBackend{h}
	}
	return dockerBackend{h}
}

// Inside returns the way into a workspace, which must be running.
func (w Workspace) Inside() (guest.Guest, error) {
	if w.unreachable != nil {
		return guest.Guest{}, w.unreachable
	}
	if w.State != Running {
		return guest.Guest{}, fault.New(NotRunning, "the workspace %s is %s", w.Name, w.State).
			Next("Run `hostctl start %s` on the host, then try again.", w.Name)
	}
	return w.guest, nil
}
