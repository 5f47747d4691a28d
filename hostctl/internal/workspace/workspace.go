// Package workspace creates, finds, starts, stops and deletes workspaces. It
// works through the interfaces in backend.go and keeps no database: it asks the
// backends what exists. A creation that fails or is interrupted leaves nothing
// behind, and a deletion never touches a folder that hostctl did not clone.
package workspace

import (
	"fmt"
	"io"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/network"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// The codes of what the lifecycle refuses.
const (
	NotRunning  fault.Code = "NOT_RUNNING"
	UnsavedWork fault.Code = "UNSAVED_WORK"
)

// Host manages the workspaces that this machine can reach.
type Host struct {
	Shared
	// Backends lists every backend, installed or not. The first is the default.
	Backends []Backend
	Engine   Engine
}

// Shared is what both the lifecycle and the backends use on this machine.
type Shared struct {
	// Devcontainer is nil if the reference CLI is not installed.
	Devcontainer *devcontainer.CLI
	Bundle       guest.Bundle
	Clones       clone.Store
	Trust        trust.Store
	Networks     network.Store
	SettingsDir  string
	LockDir      string
	Limits       program.Limits
}

// Console connects an operation to the person or the client that asked for it.
type Console struct {
	// Progress takes lines of text, from hostctl and from outside tools.
	Progress io.Writer
	// Ask is nil where there is no person to ask.
	Ask trust.Ask
}

// Say prints one line of progress.
func (c Console) Say(format string, args ...any) {
	fmt.Fprintln(c.Progress, program.StripControls(fmt.Sprintf(format, args...)))
}

// State says whether a workspace is running.
type State string

// The states.
const (
	Running State = "running"
	Stopped State = "stopped"
	Busy    State = "busy"
	// Missing means that the backend has a record of it, but its container or machine has gone.
	Missing State = "missing"
	// Unknown means that its provider did not answer.
	Unknown State = "unknown"
)

// Workspace describes one workspace at the time when it was looked up.
type Workspace struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Backend string `json:"backend"`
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
	// Cluster is set for a workspace on Kubernetes, whose Container is its pod.
	Cluster Cluster `json:"cluster,omitzero"`

	Details `json:"-"`
	// alias is a second name for a workspace that is named after its folder. It
	// includes a hash of the path, so no other workspace has it.
	alias  string
	origin *clone.Origin
	kept   guest.KeptSettings
}

// Details is what a backend tells the lifecycle about a workspace, and users do not see.
type Details struct {
	Instance Instance
	// UniqueName means that hostctl gave it its name, after checking that no other workspace had it.
	UniqueName bool
	// KnownByFolder means that an editor may replace its container with one that has only the folder in common.
	KnownByFolder bool
	// Remote means that its container is not on the local engine.
	Remote bool
	// Ephemeral means that each start makes a new container. Only the project and the agent's state stay.
	Ephemeral bool
	// Allowlist is nil if the workspace has none. The lifecycle sets it.
	Allowlist *network.Allowlist

	// The rest is complete only after Instance.Open.

	Guest guest.Guest
	// ProjectDir is the project's folder in the container. Dir may be under it, or elsewhere.
	ProjectDir string
	// OwnsFiles means that the backend has its own copy of the project, and deletes it with the workspace.
	OwnsFiles bool
	// Image, Network and Config are what it was made with. Config is relative to Folder.
	Image, Network, Config string
	// MaxMemory is the container's limit in bytes, or 0 if it has none or that is not known.
	MaxMemory int64
	// Isolated means that its container has no interface but loopback.
	Isolated bool
	// HasStartHook means that it has a postStartCommand.
	HasStartHook bool
	// Unreachable says why the State is Unknown.
	Unreachable error
	// WhyDown is a clause that says why it is not running, if that is known and is not a stop by hostctl.
	WhyDown string
}

// Inside returns the means to run commands in a workspace, which must be running.
func (w Workspace) Inside() (guest.Guest, error) {
	if w.Unreachable != nil {
		return guest.Guest{}, w.Unreachable
	}
	if w.State != Running {
		state := string(w.State)
		if w.WhyDown != "" {
			state += ", because " + w.WhyDown
		}
		return guest.Guest{}, fault.New(NotRunning, "the workspace %s is %s", w.Name, state).
			Next("Run `hostctl start %s` on the host, then try again.", w.Name)
	}
	return w.guest(), nil
}

// EditorLine returns the command that opens the workspace in an editor, or "" if ide names none.
func (w Workspace) EditorLine(ide string) string {
	if ide == "" || ide == "none" {
		return ""
	}
	return contract.ShellLine(w.Instance.EditorCommand(w, ide))
}
