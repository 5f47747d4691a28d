package cli

import (
	"context"
	"math"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/fault"
)

// minMemory leaves the agent room to run a command. It also catches a size
// whose unit was forgotten.
const minMemory = 64 << 20

func parseMemory(text string) (int64, error) {
	bytes, err := units.RAMInBytes(text)
	if err != nil || bytes < minMemory {
		return 0, fault.New(fault.InvalidArgument, "--memory cannot be %q", text).Next("Give a size of at least 64m, such as 512m or 4g.")
	}
	return bytes, nil
}

// splitAtDash returns the arguments before and after --. The latter are nil only if there is no --.
func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], append([]string{}, args[dash:]...)
	}
	return args, nil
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
		args, settings.Flags = splitAtDash(cmd, args)
		return args, settings
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		args, _ = split(args)
		return own(cmd, args)
	}
	return split
}

func (a *app) createCommand() *cobra.Command {
	return a.withCreateFlags(&cobra.Command{
		Use:     "create [SOURCE] [-- AGENT FLAGS]",
		Short:   "Make a workspace from a folder or a git URL",
		Example: "  hostctl create . --name api --image node:22 --memory 2g",
	}, (*workspace.Host).Create)
}

func (a *app) upCommand() *cobra.Command {
	return a.withCreateFlags(&cobra.Command{
		Use:     "up [SOURCE|NAME] [-- AGENT FLAGS]",
		Short:   "Make a workspace, or start the one that the source has",
		Example: "  hostctl up --shell\n  hostctl up . --branch fix/login --allow npm\n  hostctl up api -- --hide '*.secret'",
	}, (*workspace.Host).Up)
}

func (a *app) withCreateFlags(cmd *cobra.Command, create func(*workspace.Host, context.Context, workspace.Request) (workspace.Report, error)) *cobra.Command {
	cmd.Long = cmd.Short + ".\nSOURCE is the current folder by default. Flags after -- go to the agent: see `bulkhead serve --help`."
	split := withAgentFlags(cmd, cobra.MaximumNArgs(1))
	makeRequest := a.addCreateFlags(cmd.Flags())
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		args, settings := split(args)
		request, err := makeRequest(ctx, args)
		if err != nil {
			return err
		}
		request.Agent = settings
		report, err := create(host, ctx, request)
		if err != nil {
			return err
		}
		return a.showReady(report, request.IDE)
	})
	return cmd
}

// addCreateFlags adds the flags that describe a workspace. It returns a function that makes a
// request from them, for the source in args or else the current folder.
func (a *app) addCreateFlags(flags *pflag.FlagSet) func(ctx context.Context, args []string) (workspace.Request, error) {
	var request workspace.Request
	var memory string
	var trusting bool
	flags.SortFlags = false
	flags.StringVar(&request.Name, "name", "", "The workspace's `NAME` (default: the project's)")
	flags.StringVar(&memory, "memory", "", "The memory limit's `SIZE` (default: its own, or half the engine's and at most 8g; 2g on Kubernetes)")
	flags.Float64Var(&request.Resources.CPUs, "cpus", 0, "The `NUMBER` of processors that it may use")
	flags.StringVar(&request.Network, "network", "", "The Docker `NETWORK` to join, or none")
	readAccess := addAccessFlags(flags)
	flags.StringVar(&request.Image, "image", "", "Use this `IMAGE` and ignore any devcontainer.json")
	flags.StringVar(&request.Config, "config", "", "The devcontainer.json, as a `PATH` from the project's folder")
	flags.StringVar(&request.Branch, "branch", "", "Work in a clone on this `BRANCH`, which is made if it does not exist")
	flags.BoolVar(&request.GitCredentials, "git-credentials", false, "Store your HTTPS login for the origin in the workspace")
	flags.BoolVar(&trusting, "trust", false, trustUsage)
	flags.StringVar(&request.Backend, "backend", "", "Who keeps the workspace: `docker` or devpod")
	flags.StringVar(&request.Provider, "provider", "", "Run it on this DevPod `PROVIDER`, such as kubernetes")
	flags.StringVar(&request.Cluster.Context, "kube-context", "", "On Kubernetes, the kubeconfig's `CONTEXT` (default: the provider's, or the current one)")
	flags.StringVar(&request.Cluster.Namespace, "namespace", "", "On Kubernetes, the pod's `NAMESPACE` (default: the provider's, which is devpod)")
	flags.StringVar(&request.Cluster.StorageClass, "storage-class", "", "On Kubernetes, the volume's storage `CLASS` (default: the provider's, or the cluster's)")
	flags.StringVar(&request.IDE, "ide", "", ideUsage)

	return func(ctx context.Context, args []string) (_ workspace.Request, err error) {
		if request.Source = "."; len(args) > 0 {
			request.Source = args[0]
		}
		if memory != "" {
			if request.Resources.Memory, err = parseMemory(memory); err != nil {
				return request, err
			}
		}
		if cpus := request.Resources.CPUs; flags.Changed("cpus") && (cpus < 0.01 || cpus > math.MaxUint16 || math.IsNaN(cpus)) {
			return request, fault.New(fault.InvalidArgument, "--cpus cannot be %v", cpus).Next("Give a number such as 2 or 0.5.")
		}
		if request.Access, err = readAccess(); err != nil {
			return request, err
		}
		request.Console = a.console(ctx, trusting)
		request.FallbackImage, request.NeverPull = a.environment.Image, a.environment.Pull == "never"
		return request, nil
	}
}

const (
	trustUsage = "Accept the settings of devcontainer.json that reach this machine"
	ideUsage   = "Print the line that opens it in this `EDITOR`, such as vscode"
)

func (a *app) attachCommand() *cobra.Command {
	var request workspace.Attachment
	cmd := &cobra.Command{
		Use: "attach CONTAINER [-- AGENT FLAGS]", Short: "Add the agent to a running container, with no rebuild",
		Example: "  hostctl attach web-1 --root /srv/app -- --shell",
	}
	cmd.Flags().StringVar(&request.Root, "root", "", "The `DIR` in the container where tools may work (default: its workspace or working directory)")
	cmd.Flags().StringVar(&request.User, "user", "", "The `USER` that the agent runs as (default: the container's)")
	split := withAgentFlags(cmd, cobra.ExactArgs(1))
	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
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
