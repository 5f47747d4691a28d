// Package audit keeps the record of what was called and of what the memory
// guard did, as one line of JSON for each.
//
// A line holds no file content and no credential that can be recognised. The log stays within
// MaxSize, any number of processes may write to it at once, and a partly written line does not
// damage the lines after it.
package audit

import (
	"encoding/json"
	"time"
)

// Version is the format of a line. Adding a field does not change it.
const Version = 1

// The transports of the calls that no MCP or REST client makes.
const (
	DashboardTransport = "dashboard" // A person pressed a button.
	HookTransport      = "hook"      // A covered CLI used one of its own tools.
	TerminalTransport  = "terminal"  // A person ran `bulkhead undo`.
)

// Entry is one line of the log: a call, the end of a job, or an action of the guard.
type Entry struct {
	Version int `json:"v"`
	// Time is when the call began, the job ended, or the guard acted.
	Time time.Time `json:"time"`
	// Workspace is the agent's first root, since agents may share a log.
	Workspace string `json:"workspace,omitempty"`

	*Call
	Job   *Job         `json:"job,omitempty"`
	Guard *GuardAction `json:"guard,omitempty"`

	// ResultID names the Result of the call or the job, if it had one.
	ResultID string `json:"result,omitempty"`
}

// Call is a tool call that has ended, whether it ran or was refused.
type Call struct {
	// Client is the name that the caller gave itself.
	Client    string          `json:"client,omitempty"`
	Transport string          `json:"transport"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	// Outcome is "ok", a fault's code, "failed" or "partial".
	Outcome      string  `json:"outcome"`
	Milliseconds float64 `json:"durationMs"`
	Checkpoint   string  `json:"checkpoint,omitempty"`
	// Result is kept beside the log, and is empty in an entry that has been read.
	Result Result `json:"-"`

	CommandEnd
}

// CommandEnd says how a shell command ended. Its JSON names are those of shell_exec's result.
type CommandEnd struct {
	ExitCode *int   `json:"exitCode,omitempty"`
	EndedBy  string `json:"endedBy,omitempty"`
	Peak     int64  `json:"peakMemoryBytes,omitempty"`
	JobID    string `json:"jobId,omitempty"`
}

// Job is a command that ended after its call had returned.
type Job struct {
	Command      string  `json:"command"`
	Milliseconds float64 `json:"durationMs"`
	CommandEnd
}

// GuardAction is something that the memory guard did, or saw the kernel do.
type GuardAction struct {
	Action  string `json:"action"`
	Job     string `json:"job,omitempty"`
	Process string `json:"process,omitempty"`
	PID     int    `json:"pid,omitempty"`
	Size    int64  `json:"processBytes,omitempty"`
	// Cause names the processes for whose sake an idle command was ended.
	Cause string `json:"cause,omitempty"`
	Used  int64  `json:"usedBytes"`
	Limit int64  `json:"limitBytes"`
}
