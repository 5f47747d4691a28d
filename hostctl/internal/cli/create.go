package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/devcontainer"
	"bulkhead/hostctl/internal/docker"
	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
)

// leastMemory leaves the agent room to run a command. It also catches a size
// whose unit was forgotten.
const leastMemory = 64 << 20

func parseMemory(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	bytes, err := units.RAMInBytes(text)
	if err != nil || bytes < leastMemory {
		return 0, fault.New(fault.InvalidArgument, "--memory cannot be %q", text).Next("Give a size of at least 64m, such as 512m or 4g.")
	}
	return bytes, nil
}

// withAgentFlags gives a command --shell, and takes whatever follows -- as
// further flags for the agent. It returns a function that splits the arguments.
func withAgentFlags(cmd *cobra.Command, own cobra.PositionalArgs) func(args []string) ([]string, guest.Settings) {
	shell := cmd.Flags().Bool("shell", false, "Let clients run commands in the workspace")
	split := func(args []string) ([]string, guest.Settings) {
		var settings guest.Settings
		if cmd.Flags().Changed("shell") {
			settings.Shell = shell
		}
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, settings.Flags = args[:dash], append([]string{}, args[dash:]...)
		}
		return args, settings
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		args, _ = split(args)
		return own(cmd, args)
	}
	return split
}

func (a *app) createCommand() *cobra.Command {
	return a.creating(&cobra.Command{
		Use:   "create [SOURCE] [-- AGENT FLAGS]",
		Short: "Make a workspace from a folder or a git URL",
	}, (*workspace.Host).Create)
}

func (a *app) upCommand() *cobra.Command {
	return a.creating(&cobra.Command{
		Use:   "up [SOURCE|NAME] [-- AGENT FLAGS]",
		Short: "Make a workspace, or start the one that the source has",
	}, (*workspace.Host).Up)
}

func (a *app) creating(cmd *cobra.Command, bringUp func(*workspace.Host, context.Context, workspace.Request) (workspace.Report, error)) *cobra.Command {
	cmd.Long = cmd.Short + ".\nSOURCE is the current folder by default. Flags after -- go to the agent: see `bulkhead serve --help`."
	cmd.Example = "  hostctl " + cmd.Name() + " --shell --memory 2g\n  hostctl " + cmd.Name() + " . --branch fix/login -- --hide '*.pem'"
	var request workspace.Request
	var memory string
	var trusting bool
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Name, "name", "", "The workspace's `NAME` (default: the project's)")
	split := withAgentFlags(cmd, cobra.MaximumNArgs(1))
	flags.StringVar(&memory, "memory", "", "The memory limit's `SIZE` (default: its own, or half the engine's and at most 8g)")
	flags.Float64Var(&request.Resources.CPUs, "cpus", 0, "The `NUMBER` of processors that it may use")
	flags.StringVar(&request.Network, "network", "", "The Docker `NETWORK` to join, or none")
	flags.StringVar(&request.Image, "image", "", "Use this `IMAGE` and ignore any devcontainer.json")
	flags.StringVar(&request.Config, "config", "", "The devcontainer.json, as a `PATH` from the project's folder")
	flags.StringVar(&request.Branch, "branch", "", "Work in a clone on this `BRANCH`, which is made if it does not exist")
	flags.BoolVar(&request.GitCredentials, "git-credentials", false, "Store your HTTPS login for the origin in the workspace")
	flags.BoolVar(&trusting, "trust", false, trustUsage)
	flags.StringVar((*string)(&request.Backend), "backend", "", "Who keeps the workspace: `docker` or devpod")
	flags.StringVar(&request.Provider, "provider", "", "Run it on this DevPod `PROVIDER`")
	flags.StringVar(&request.IDE, "ide", "", ideUsage)

	cmd.RunE = a.onHost(func(ctx context.Context, host *workspace.Host, args []string) (err error) {
		args, request.Agent = split(args)
		if request.Source = "."; len(args) > 0 {
			request.Source = args[0]
		}
		if request.Resources.Memory, err = parseMemory(memory); err != nil {
			return err
		}
		if cpus := request.Resources.CPUs; flags.Changed("cpus") && (cpus < 0.01 || cpus > math.MaxUint16 || math.IsNaN(cpus)) {
			return fault.New(fault.InvalidArgument, "--cpus cannot be %v", cpus).Next("Give a number such as 2 or 0.5.")
		}
		request.Console = console(ctx, trusting)
		request.FallbackImage, request.NeverPull = a.environment.Image, a.environment.Pull == "never"
		report, err := bringUp(host, ctx, request)
		if err != nil {
			return err
		}
		return a.showReady(report, request.IDE)
	})
	return cmd
}

const (
	trustUsage = "Accept the settings of devcontainer.json that reach this machine"
	ideUsage   = "Print the line that opens it in this `EDITOR`, such as vscode"
)

func (a *app) attachCommand() *cobra.Command {
	var request workspace.Attachment
	cmd := &cobra.Command{Use: "attach CONTAINER [-- AGENT FLAGS]", Short: "Add the agent to a running container, with no rebuild"}
	cmd.Flags().StringVar(&request.Root, "root", "", "The `DIR` in the container where tools may work (default: its workspace or working directory)")
	cmd.Flags().StringVar(&request.User, "user", "", "The `USER` that the agent runs as (default: the container's)")
	split := withAgentFlags(cmd, cobra.ExactArgs(1))
	cmd.RunE = a.onHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		args, request.Agent = split(args)
		request.Container = args[0]
		report, err := host.Attach(ctx, request)
		if err != nil {
			return err
		}
		return a.showReady(report, "")
	})
	return cmd
}

// publishedFeature is stamped by the linker in a release whose feature is published.
var publishedFeature string

func (a *app) initCommand() *cobra.Command {
	var setup devcontainer.Setup
	var config string
	cmd := &cobra.Command{
		Use:               "init [DIR]",
		Short:             "Add the feature, its port and a memory limit to a project's devcontainer.json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	cmd.Flags().StringVar(&setup.Feature, "feature", publishedFeature, "Use the feature published at `REF`, and copy nothing in")
	cmd.Flags().StringVar(&setup.Memory, "memory", "4g", "The memory limit's `SIZE`, unless the file has one")
	cmd.Flags().StringVar(&setup.Image, "image", "", "The `IMAGE` for a new file (default "+workspace.DefaultImage+")")
	cmd.Flags().StringVar(&config, "config", "", "The devcontainer.json, as a `PATH` from DIR")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		dir := append(args, ".")[0]
		if setup.Folder, err = clone.Resolve(dir); err != nil {
			return fault.New(fault.InvalidArgument, "%q is not a folder", dir).Next("Give the project's folder.")
		}
		setup.Image = cmp.Or(setup.Image, a.environment.Image, workspace.DefaultImage)
		limit, err := parseMemory(cmp.Or(setup.Memory, "0"))
		if err = cmp.Or(err, docker.CheckImageName(setup.Image)); err != nil {
			return err
		}
		if setup.Memory = fmt.Sprintf("%dm", limit>>20); limit%(1<<30) == 0 {
			setup.Memory = fmt.Sprintf("%dg", limit>>30)
		}
		bundle, err := a.bundle()
		if setup.FeatureDir = bundle.Feature(); config != "" {
			setup.Path = filepath.Join(setup.Folder, config)
		} else if err == nil {
			setup.Path, err = devcontainer.Find(setup.Folder)
		}
		if err != nil {
			return err
		}
		outcome, err := devcontainer.Init(setup)
		if err != nil {
			return err
		}
		return show(a, outcome, func(out io.Writer) { printOutcome(out, outcome) })
	}
	return cmd
}

func printOutcome(out io.Writer, outcome devcontainer.Outcome) {
	if len(outcome.Changes) == 0 {
		fmt.Fprintf(out, "%s already has all it needs.\n", outcome.Path)
	} else {
		fmt.Fprintf(out, "%s:\n", outcome.Path)
	}
	for _, change := range outcome.Changes {
		fmt.Fprintln(out, " ", change)
	}
	for _, notice := range outcome.Notices {
		fmt.Fprintln(out, notice)
	}
	fmt.Fprintln(out, "Run `hostctl up` there, or reopen the folder in its container.")
}
