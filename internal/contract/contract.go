// Package contract holds what the agent, the feature and hostctl must agree
// on: the version, the installed paths, the config file, the shape of the
// agent's status and the snippets that connect a client. It builds on every
// system that hostctl does, and is not a library for other programs.
package contract

import (
	"time"

	"bulkhead/internal/fault"
)

// Version is stamped by the linker in release builds.
var Version = "dev"

// Where an installed agent lives inside a container.
const (
	Binary     = "/usr/local/bin/bulkhead"
	ConfigFile = "/etc/bulkhead/config"

	// StateVolume has mode 1777, so that the agent can make its own private
	// directory there whichever user the container starts as.
	StateVolume = "/var/lib/bulkhead"
)

// DefaultPort is where the agent serves HTTP unless told otherwise.
const DefaultPort = 3001

// The sets of tools that a connection can ask for, with --tools or in a URL's query.
const (
	DefaultTools = "default" // whatever the agent's own settings list
	CodingTools  = "coding"

	ToolsParameter = "tools"
)

// CheckToolSet refuses a name that a connection cannot ask for.
func CheckToolSet(name string) error {
	if name != DefaultTools && name != CodingTools {
		return fault.New(fault.InvalidArgument, "--tools cannot be %q here", name).Next("Give %s or %s.", CodingTools, DefaultTools)
	}
	return nil
}

// ExitNotRunning is the exit code of `bulkhead status` when no daemon answers.
const ExitNotRunning = 3

// Status is what `bulkhead status --json` prints. It holds no secret. When
// Running is false, no other field is set.
type Status struct {
	Running bool      `json:"running"`
	Version string    `json:"version,omitempty"`
	PID     int       `json:"pid,omitempty"`
	Started time.Time `json:"started,omitzero"`
	User    string    `json:"user,omitempty"`
	Roots   []string  `json:"roots,omitempty"`
	Mode    string    `json:"mode,omitempty"`
	Shell   bool      `json:"shell,omitempty"`
	// ToolSets are the sets that a connection can ask for. An older agent has none.
	ToolSets []string `json:"toolSets,omitempty"`
	// Covers means that it can cover the built-in tools of an agent's CLI.
	Covers bool `json:"covers,omitempty"`

	// Listen is the bound HTTP address. Where the port was taken it is empty,
	// ListenError says why, and only `bulkhead connect` reaches the daemon.
	Listen      string `json:"listen,omitempty"`
	ListenError string `json:"listenError,omitempty"`
}

// Access is what `bulkhead url --json` prints: the ways to reach an agent over
// HTTP. The URLs contain the token.
type Access struct {
	Token     string `json:"token,omitempty"`
	MCP       string `json:"mcp"`
	SSE       string `json:"sse"`
	Dashboard string `json:"dashboard"`
}

// NewAccess gives the URLs of an agent that is reached at base, such as
// "http://localhost:3001". An empty token stands for --no-auth.
func NewAccess(base, token string) Access {
	if token != "" {
		base += "/t/" + token
	}
	return Access{Token: token, MCP: base + "/mcp", SSE: base + "/sse", Dashboard: base + "/"}
}

// WithTools returns the URLs that ask for a set of tools.
func (a Access) WithTools(set string) Access {
	a.MCP, a.SSE = Connection{URL: a.MCP}.WithTools(set).URL, Connection{URL: a.SSE}.WithTools(set).URL
	return a
}
