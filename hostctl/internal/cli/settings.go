package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/pflag"

	"bulkhead/hostctl/internal/clone"
	"bulkhead/internal/fault"
)

// override is a flag that sets a variable, which outside tools and hostctl's
// own background processes then inherit. Flags exist because an MCP client
// starts hostctl without the user's environment.
type override struct {
	flag, variable, usage string
	suffix                string // ends the help line
	value                 string
}

type environment struct {
	Timeout      time.Duration `env:"HOSTCTL_TIMEOUT" envDefault:"30s"`
	BuildTimeout time.Duration `env:"HOSTCTL_BUILD_TIMEOUT" envDefault:"1h"`
	DataDir      string        `env:"HOSTCTL_DATA_DIR"`
	DevPod       string        `env:"HOSTCTL_DEVPOD" envDefault:"devpod"`
	Kubectl      string        `env:"HOSTCTL_KUBECTL" envDefault:"kubectl"`
	Image        string        `env:"HOSTCTL_IMAGE"`
	Pull         string        `env:"HOSTCTL_PULL" envDefault:"missing"`
	Agent        string        `env:"BULKHEAD_AGENT"`
	Token        string        `env:"BULKHEAD_TOKEN"`
	Transport    string        `env:"MCP_TRANSPORT" envDefault:"stdio"`
	Addr         string        `env:"MCP_ADDR" envDefault:"8080"`

	DevPodHome       string `env:"DEVPOD_HOME"`
	DevPodProvider   string `env:"DEVPOD_PROVIDER"`
	DevPodDockerHost string `env:"DEVPOD_DOCKER_HOST"`
}

func (a *app) addFlags(flags *pflag.FlagSet) {
	a.overrides = []override{
		{flag: "docker-host", variable: "DOCKER_HOST", usage: "The Docker engine's `ADDRESS`"},
		{flag: "docker-context", variable: "DOCKER_CONTEXT", usage: "The Docker context, by `NAME`"},
		{flag: "devpod", variable: "HOSTCTL_DEVPOD", usage: "The `PATH` of devpod, or none"},
		{flag: "devpod-home", variable: "DEVPOD_HOME", usage: "DevPod's own `DIR`"},
		{flag: "kubectl", variable: "HOSTCTL_KUBECTL", usage: "The `PATH` of kubectl"},
		{flag: "data-dir", variable: "HOSTCTL_DATA_DIR", usage: "The `DIR` of hostctl's clones, settings and allowlists"},
		{flag: "timeout", variable: "HOSTCTL_TIMEOUT", usage: "The `TIME` that a short call to an outside tool may take", suffix: " (default 30s)"},
		{flag: "build-timeout", variable: "HOSTCTL_BUILD_TIMEOUT", usage: "The `TIME` that a pull, clone or build may take", suffix: " (default 1h)"},
	}
	flags.BoolVar(&a.json, "json", false, "Print the result as JSON")
	for i := range a.overrides {
		o := &a.overrides[i]
		flags.StringVar(&o.value, o.flag, "", o.usage+"; or set "+o.variable+o.suffix)
	}
}

func (a *app) applyFlags() error {
	for _, o := range a.overrides {
		if o.value == "" {
			continue
		}
		if o.variable == "DOCKER_CONTEXT" {
			_ = os.Unsetenv("DOCKER_HOST") // DOCKER_HOST would take precedence over the context.
		}
		if err := os.Setenv(o.variable, o.value); err != nil {
			return err
		}
	}
	if err := makePathsAbsolute(); err != nil {
		return err
	}
	var err error
	a.environment, err = env.ParseAs[environment]()
	if e := a.environment; err != nil || e.Timeout <= 0 || e.BuildTimeout <= 0 {
		return fault.New(fault.InvalidSetting, "--timeout or --build-timeout, or its variable, is not a length of time").Next("Give one such as 90s or 2h.")
	}
	if pull := a.environment.Pull; pull != "missing" && pull != "never" {
		return fault.New(fault.InvalidSetting, "HOSTCTL_PULL is %q", pull).Next("Use missing or never.")
	}
	return nil
}

// makePathsAbsolute makes the variables that hold paths absolute, because a background
// forward and a client's bridge run in other directories.
func makePathsAbsolute() error {
	for _, name := range []string{"HOSTCTL_DATA_DIR", "HOSTCTL_DEVPOD", "HOSTCTL_KUBECTL", "DEVPOD_HOME", "BULKHEAD_AGENT"} {
		path := os.Getenv(name)
		if isCommand := (name == "HOSTCTL_DEVPOD" || name == "HOSTCTL_KUBECTL") && filepath.Base(path) == path; path == "" || isCommand {
			continue
		}
		path, err := filepath.Abs(path)
		if err == nil {
			err = os.Setenv(name, path)
		}
		if err != nil {
			return fault.New(fault.InvalidSetting, "%s cannot be resolved: %w", name, err).Next("Give an absolute path.")
		}
	}
	return nil
}

// dataDir returns the folder for clones, trust records, locks and the server's token, and
// creates it if need be.
func (a *app) dataDir() (string, error) {
	dir := a.environment.DataDir
	if dir == "" {
		base, err := userDataDir()
		if err != nil {
			return "", fault.New(fault.InvalidSetting, "hostctl has no place for its data: %w", err).Next("Set HOME or HOSTCTL_DATA_DIR.")
		}
		dir = filepath.Join(base, "bulkhead")
	}
	// Clones are recognised by their paths, so links in this one are resolved.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fault.New(fault.Denied, "hostctl cannot make its data directory: %w", err).Next("Set HOSTCTL_DATA_DIR to a folder that you can write to.")
	}
	return clone.Resolve(dir)
}

// userDataDir follows the XDG specification on Linux, where a relative path counts as none.
func userDataDir() (string, error) {
	if runtime.GOOS != "linux" {
		return os.UserConfigDir()
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}
