// Package config turns flags, variables and the config file into validated
// settings. Each setting is declared once, as a field of Settings, which yields
// its flag, its variable, its help and its row in the reference.
package config

import (
	"errors"
	"log/slog"
	"strings"

	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/internal/mcpserver"

	"github.com/docker/go-units"
)

// Settings are what the agent runs with. A field's env tag, after BULKHEAD_, is
// its variable, and in lower case with dashes its flag. Further tags:
//
//	arg    what the flag's value is called in help
//	list   the separator in a variable; the flag repeats instead
//	adds   "true" where a list extends the one from a source of lower precedence
//	older  an older server's variable for the same setting
//	flag   "-" where there is no flag
type Settings struct {
	Roots []string `env:"ROOT" envSeparator:"\n" list:":" arg:"DIR" help:"A directory that tools may work in; relative paths start at the first (default: the feature's workspace folder, else the current directory)"`

	Listen       string   `env:"LISTEN" envDefault:"127.0.0.1:3001" arg:"ADDR" help:"Where to serve HTTP; a bare port is on loopback"`
	Token        string   `env:"TOKEN" flag:"-" help:"The token for HTTP (default: generated once and kept in the state directory)"`
	NoAuth       bool     `env:"NO_AUTH" help:"Serve HTTP without a token; on loopback only"`
	AllowOrigins []string `env:"ALLOW_ORIGIN" envSeparator:"\n" list:"," arg:"ORIGIN" help:"A web origin whose pages may call the server"`
	ProxyFor     string   `env:"PROXY_FOR" flag:"-" help:"Set by hostctl to the name of a workspace that has an allowlist; the daemon then passes connections to it"`

	Shell    bool           `env:"SHELL" help:"Enable shell_exec, jobs, and the hooks and other programs that a repository names"`
	Mode     mcpserver.Mode `env:"MODE" envDefault:"mcpAct" arg:"MODE" help:"The mode to start in: mcpAct, or mcpPlan, which only reads"`
	ReadOnly bool           `env:"READ_ONLY" help:"Stay in mcpPlan, whatever set_mode asks"`
	Tools    []string       `env:"TOOLS" envDefault:"default" envSeparator:"\n" list:"," arg:"LIST" help:"The tools to list: default, coding, all, aibd, devout, or names, which also forbid all others"`

	Sandbox  sandbox.Mode `env:"SANDBOX" envDefault:"auto" arg:"WHEN" help:"Confine commands with Landlock: auto, require or off"`
	Writable []string     `env:"WRITABLE" envSeparator:"\n" list:":" arg:"DIR" help:"A further directory that commands may write to"`

	Strict   bool     `env:"STRICT" help:"Keep your secrets, sockets and processes from the model, and let only a person lift plan mode"`
	Readable []string `env:"READABLE" envSeparator:"\n" list:":" arg:"PATH" help:"With --strict, a store of secrets that may be read, or a socket that may be used"`
	PassEnv  []string `env:"PASS_ENV" envSeparator:"\n" list:"," arg:"NAME" help:"With --strict, a secret variable that commands still get"`

	Hide              []string `env:"HIDE" envSeparator:"\n" list:":" adds:"true" arg:"GLOB" help:"More files that tools may not read; !GLOB makes an exception"`
	Protect           []string `env:"PROTECT" envSeparator:"\n" list:":" adds:"true" arg:"GLOB" help:"More files that file tools may not change; !GLOB makes an exception"`
	MaxFileSize       Size     `env:"MAX_FILE_SIZE" envDefault:"10MiB" arg:"SIZE" help:"The largest file that may be written or edited; larger ones are read in pages"`
	AllowedExtensions []string `env:"ALLOWED_EXTENSIONS" envSeparator:"\n" list:"," arg:"LIST" help:"The only file extensions that file tools accept (default: all)"`
	RecursiveDelete   bool     `env:"RECURSIVE_DELETE" help:"Let delete_multiple_files remove directories that are not empty"`
	MaxReply          Size     `env:"MAX_REPLY" envDefault:"32KiB" arg:"SIZE" help:"The most text in one reply; at least 2KiB"`

	MemoryBudget Size `env:"MEMORY_BUDGET" arg:"SIZE" help:"A memory ceiling for all commands together, for a container that has no limit"`
	Pace         bool `env:"PACE" envDefault:"true" help:"Pause parallel workers, and size pools and heaps, that would not fit in memory"`
	Checkpoints  bool `env:"CHECKPOINTS" envDefault:"true" help:"Record what each call changes, so that it can be undone"`

	LowMemoryMB    float64  `env:"LOW_MEMORY_MB" older:"CONTEXT_GUARD_LOW_MEMORY_MB" envDefault:"500" arg:"MIB" help:"inspect_resource_limits warns under this much available memory"`
	LowDiskMB      float64  `env:"LOW_DISK_MB" older:"CONTEXT_GUARD_LOW_DISK_MB" envDefault:"1024" arg:"MIB" help:"inspect_resource_limits warns under this much free disk"`
	HighCPUPercent float64  `env:"HIGH_CPU_PCT" older:"CONTEXT_GUARD_HIGH_CPU_PCT" envDefault:"90" arg:"PERCENT" help:"inspect_resource_limits warns over this CPU use"`
	ScanRoots      []string `env:"SCAN_ROOT" older:"CONTEXT_GUARD_ALLOWED_ROOTS" envSeparator:"\n" list:":" arg:"DIR" help:"Narrows where optimize_workspace_context may scan, within the roots"`
	ScanMaxFiles   int      `env:"SCAN_MAX_FILES" older:"CONTEXT_GUARD_MAX_FILES" envDefault:"200000" arg:"N" help:"The most entries that optimize_workspace_context visits"`
	ScanMaxSeconds float64  `env:"SCAN_MAX_SECONDS" older:"CONTEXT_GUARD_MAX_SCAN_SECONDS" envDefault:"30" arg:"SECONDS" help:"The longest that optimize_workspace_context scans"`

	User     string     `env:"USER" arg:"USER" help:"Whom a daemon started by root runs as: a name, UID or UID:GID (default: the owner of the first root)"`
	StateDir string     `env:"STATE_DIR" arg:"DIR" help:"Where the token, logs and checkpoints are kept (default: under /var/lib/bulkhead if installed, else $XDG_STATE_HOME/bulkhead)"`
	LogLevel slog.Level `env:"LOG_LEVEL" older:"CONTEXT_GUARD_LOG_LEVEL" envDefault:"info" arg:"LEVEL" help:"What to log to stderr: debug, info, warn or error"`
}

// Size is a number of bytes. Units are powers of 1024, as for Docker.
type Size int64

func parseSize(text string) (any, error) {
	if strings.EqualFold(text, "none") {
		return Size(0), nil
	}
	n, err := units.RAMInBytes(text)
	if err == nil && n < 0 {
		err = errors.New("out of range")
	}
	return Size(n), err
}

func parseBool(text string) (any, error) {
	switch strings.ToLower(text) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off":
		return false, nil
	}
	return nil, errors.New("not a boolean")
}
