package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/moby/term"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/devpod"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/trust"
	"bulkhead/hostctl/internal/workspace"
)

// app holds what every command shares.
type app struct {
	json       bool
	understood bool
	// overrides are the flags that stand for variables.
	overrides   []override
	environment environment
}

// override is a flag that sets a variable, which outside tools and hostctl's
// own background processes then inherit. Flags exist because an MCP client
// starts hostctl without the user's environment.
type override struct {
	flag, variable, usage string
	value                 string
}

type environment struct {
	Timeout      time.Duration `env:"HOSTCTL_TIMEOUT" envDefault:"30s"`
	BuildTimeout time.Duration `env:"HOSTCTL_BUILD_TIMEOUT" envDefault:"1h"`
	DataDir      string        `env:"HOSTCTL_DATA_DIR"`
	DevPod       string        `env:"HOSTCTL_DEVPOD" envDefault:"devpod"`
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
		{flag: "timeout", variable: "HOSTCTL_TIMEOUT", usage: "The `TIME` that a short call to an outside tool may take (default 30s)"},
		{flag: "build-timeout", variable: "HOSTCTL_BUILD_TIMEOUT", usage: "The `TIME` that a pull, clone or build may take (default 1h)"},
	}
	flags.BoolVar(&a.json, "json", false, "Print the result as JSON")
	for i := range a.overrides {
		o := &a.overrides[i]
		flags.StringVar(&o.value, o.flag, "", o.usage)
	}
}

func (a *app) applyFlags() error {
	for _, o := range a.overrides {
		if o.value == "" {
			continue
		}
		if o.variable == "DOCKER_CONTEXT" {
			_ = os.Unsetenv("DOCKER_HOST") // It would win over the context.
		}
		if err := os.Setenv(o.variable, o.value); err != nil {
			return err
		}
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

// dataDir holds the clones, the answers about trust and the server's token.
func (a *app) dataDir() (string, error) {
	dir := a.environment.DataDir
	if dir == "" {
		base, err := os.UserConfigDir()
		if runtime.GOOS == "linux" {
			base, err = os.UserHomeDir()
			base = cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(base, ".local", "share"))
		}
		if !filepath.IsAbs(base) {
			return "", fault.New(fault.InvalidSetting, "hostctl has no place for its data: %w", err).Next("Set HOME or HOSTCTL_DATA_DIR.")
		}
		dir = filepath.Join(base, "bulkhead")
	}
	// A clone is known by its path, so the path must have one spelling.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fault.New(fault.Denied, "hostctl cannot make its data directory: %w", err).Next("Set HOSTCTL_DATA_DIR to a folder that you can write to.")
	}
	return clone.Resolve(dir)
}

// self returns hostctl's own path, as it was installed.
func self() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (a *app) bundle() (guest.Bundle, error) {
	path, err := self()
	return guest.Bundle{Dir: filepath.Join(filepath.Dir(path), "..", "lib", "bulkhead"), Override: a.environment.Agent}, err
}

// host finds this machine's tools. It runs none of them.
func (a *app) host() (*workspace.Host, error) {
	e := a.environment
	limits := program.Limits{Query: e.Timeout, Build: e.BuildTimeout}
	data, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	host := &workspace.Host{
		Limits: limits, LockDir: filepath.Join(data, "locks"), Trust: trust.Store{Dir: filepath.Join(data, "trust")},
		Clones: clone.Store{Dir: filepath.Join(data, "clones"), Git: clone.Git{Limits: limits}},
	}
	if host.Bundle, err = a.bundle(); err != nil {
		return nil, err
	}
	if host.Docker, err = docker.Open(e.DevPodDockerHost, limits); err != nil {
		return nil, err
	}
	if path := program.Find("devcontainer"); path != "" {
		host.Devcontainer = &devcontainer.CLI{Path: path, Limits: limits}
		if host.Docker.Host == e.DevPodDockerHost {
			host.Devcontainer.Env = []string{"DOCKER_HOST=" + e.DevPodDockerHost}
		}
	}
	if path := program.Find(e.DevPod); path != "" && e.DevPod != "none" {
		home, _ := os.UserHomeDir() // Without a home, DevPod has no records to find.
		host.DevPod = &devpod.CLI{
			Path: path, Home: cmp.Or(e.DevPodHome, filepath.Join(home, ".devpod")),
			Provider: e.DevPodProvider, DockerHost: e.DevPodDockerHost, Limits: limits,
		}
	} else if e.DevPod != "devpod" && e.DevPod != "none" {
		return nil, fault.New(program.Unavailable, "there is no devpod at %s", e.DevPod).Next("Correct --devpod or HOSTCTL_DEVPOD.")
	}
	return host, nil
}

// onHost makes a command's body of a function that needs the host.
func (a *app) onHost(run func(ctx context.Context, host *workspace.Host, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		host, err := a.host()
		if err != nil {
			return err
		}
		return run(cmd.Context(), host, args)
	}
}

// onWorkspace completes a command that takes an optional NAME and nothing else.
func (a *app) onWorkspace(cmd *cobra.Command, run func(context.Context, *workspace.Host, workspace.Workspace) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(1), a.completeName(0)
	cmd.RunE = a.onHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		w, err := find(ctx, host, args)
		if err != nil {
			return err
		}
		return run(ctx, host, w)
	})
	return cmd
}

// find looks up the workspace that the first argument names, or the current
// folder's if there is none. An empty argument, as from an unset variable, names nothing.
func find(ctx context.Context, host *workspace.Host, args []string) (workspace.Workspace, error) {
	if len(args) == 0 {
		return host.Find(ctx, "")
	}
	if err := workspace.RequireName(args[0]); err != nil {
		return workspace.Workspace{}, err
	}
	return host.Find(ctx, args[0])
}

// completeName offers the workspaces' names for the argument at a position.
func (a *app) completeName(position int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		const patience = 3 * time.Second
		if len(args) != position || a.applyFlags() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		host, err := a.host()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		return host.Names(ctx), cobra.ShellCompDirectiveNoFileComp
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }

// console shows progress on standard error, and asks about trust if there is a
// terminal to ask on.
func console(ctx context.Context, trusting bool) workspace.Console {
	return workspace.Console{Progress: os.Stderr, Ask: func(file string, findings []trust.Finding) bool {
		if !trusting && (!isTerminal(os.Stdin) || !isTerminal(os.Stderr)) {
			return false
		}
		fmt.Fprintf(os.Stderr, "%s has settings that reach this machine:\n", file)
		for _, finding := range findings {
			fmt.Fprintln(os.Stderr, " ", finding)
		}
		return trusting || confirm(ctx, "Trust them?")
	}}
}

func confirm(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answered := make(chan string, 1)
	// If ctx ends first, the process does too, and this read with it.
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
