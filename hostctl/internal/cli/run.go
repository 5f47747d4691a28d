package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/term"
	"github.com/spf13/cobra"

	"bulkhead/hostctl/internal/agentcli"
	"bulkhead/hostctl/internal/clone"
	"bulkhead/hostctl/internal/network"
	"bulkhead/hostctl/internal/program"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// runFlags are the flags that `run` has beyond those of `up`.
type runFlags struct {
	task                   string
	maxTime                time.Duration
	inPlace, allowPackages bool
	userServers            []string
	agentFlags             []string
}

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run " + strings.Join(agentcli.Names(), "|") + " [SOURCE|NAME] [-p TASK] [-- CLI ARGS]",
		Short: "Start a coding agent's CLI with tools that work only in a workspace",
		Long: "Start your own Claude Code, Codex or Gemini CLI, with tools that work only in a workspace and need no approval.\n" +
			"SOURCE is the current folder by default, and gets a private clone on a new branch. NAME goes on in a workspace that exists.",
		Example: `  hostctl run claude
  hostctl run codex -p "fix the flaky test" --max-time 30m
  hostctl run claude NAME -- --continue`,
		Args: func(cmd *cobra.Command, args []string) error {
			own, _ := splitAtDash(cmd, args)
			return cobra.RangeArgs(1, 2)(cmd, own)
		},
		ValidArgsFunction: a.completeChoiceThenName(agentcli.Names()),
	}
	var f runFlags
	flags := cmd.Flags()
	flags.StringVarP(&f.task, "prompt", "p", "", "Work on this `TASK` unattended, and then end")
	flags.DurationVar(&f.maxTime, "max-time", 0, "End an unattended run after this `TIME`, such as 30m")
	flags.BoolVar(&f.inPlace, "in-place", false, "Work on the folder itself, and not on a clone")
	flags.BoolVar(&f.allowPackages, "allow-packages", false, "Let the model install system packages in the workspace, by name")
	flags.StringArrayVar(&f.userServers, "mcp-server", nil, "Keep your own MCP server of this `NAME`, which is not confined (repeatable)")
	flags.StringArrayVar(&f.agentFlags, "agent-flag", nil, "Give the agent this `FLAG` of bulkhead serve, as in --agent-flag=--hide=*.pem (repeatable)")
	shell := flags.Bool("shell", true, "Let the model run commands in the workspace")
	strict := flags.Bool("strict", true, "Keep the secrets, sockets and other processes in the container from the model")
	makeRequest := a.addCreateFlags(flags)
	cmd.MarkFlagsMutuallyExclusive("in-place", "branch")

	cmd.RunE = a.withHost(func(ctx context.Context, host *workspace.Host, args []string) error {
		args, cliArgs := splitAtDash(cmd, args)
		cli, err := agentcli.Named(args[0])
		if err != nil {
			return err
		}
		request, err := makeRequest(ctx, args[1:])
		if err != nil {
			return err
		}
		request.Agent.Shell, request.Agent.Strict, request.Agent.Flags = shell, strict, f.agentFlags
		if request.GitCredentials {
			request.Agent.Flags = append(request.Agent.Flags, "--readable=~/.git-credentials")
		}
		setDefaultAccess(&request, f.allowPackages)
		if err := errors.Join(f.check(cmd), cli.CheckArgs(cliArgs)); err != nil {
			return err
		}
		r := &run{app: a, host: host, runFlags: f, cliArgs: cliArgs}
		return r.start(ctx, cli, request)
	})
	return cmd
}

// setDefaultAccess gives a run's new workspace an allowlist, unless --network was given.
// `--network bridge` means the backend's own default, because Compose and DevPod take no network's name.
func setDefaultAccess(request *workspace.Request, allowPackages bool) {
	request.Access.Defaults = request.Network == ""
	if request.Network == "bridge" {
		request.Network, request.Access.Open = "", true
	}
	if allowPackages {
		request.Access.Optional = []string{"apt"}
	}
}

func (f runFlags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case given("prompt") && strings.TrimSpace(f.task) == "":
		return fault.New(fault.InvalidArgument, "the task is empty").Next("Say what to do after -p.")
	case given("max-time") && (f.maxTime <= 0 || f.task == ""):
		return fault.New(fault.InvalidArgument, "--max-time needs a task, and a time above zero").Next("Give both, as in -p TASK --max-time 30m.")
	case f.task == "" && (!isTerminal(os.Stdin) || !isTerminal(os.Stdout)):
		return fault.New(fault.InvalidArgument, "an interactive session needs a terminal").Next("Give a task with -p.")
	}
	return nil
}

// run is one `hostctl run`. Its methods fill in the fields after cliArgs as they go.
type run struct {
	*app
	host *workspace.Host
	runFlags
	cliArgs []string

	cli agentcli.Installed
	w   workspace.Workspace
	// dir is where the CLI runs. It has the same path in every run of one workspace.
	dir string
	// client is hostctl's name in the audit log. Its calls there mark the start of this run.
	client string
	// startErr says why the files were not recorded before the run, as in an image without git.
	startErr error
	// denials lists what the allowlist has denied during this run.
	denials func() []network.Denial
}

func (r *run) start(ctx context.Context, cli agentcli.CLI, request workspace.Request) error {
	data, err := r.dataDir()
	if err != nil {
		return err
	}
	if r.cli, err = cli.Find(ctx, r.host.Limits.Query, filepath.Join(data, "cache")); err != nil {
		return err
	}
	report, err := r.up(ctx, request, data)
	if err != nil {
		return err
	}
	r.w, r.dir, r.client = report.Workspace, filepath.Join(data, "runs", report.Name), "hostctl run "+rand.Text()[:8]
	unlock, err := r.host.LockForRun(r.w)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.RemoveAll(r.dir); err != nil { // A run that was killed has left its files.
		return err
	}
	defer os.RemoveAll(r.dir) //nolint:errcheck // The next run removes what is left.

	if r.startErr = r.host.MarkStart(ctx, r.w, request.Console); r.startErr != nil && ctx.Err() == nil {
		request.Say("The changes of this run cannot be listed: %v", r.startErr)
	}
	call, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	stopServing, err := r.host.ServeNetwork(ctx, r.w)
	if err != nil {
		return err
	}
	defer stopServing()
	r.denials = r.w.Denials()
	r.announce(request.IDE)
	result, err := r.wait(ctx, call)
	if err != nil {
		return err
	}
	// The summary is shown after Ctrl-C too. Each query that it makes has a time limit.
	if err := r.showSummary(context.WithoutCancel(ctx), result); err != nil {
		return err
	}
	return exitCode(result.ExitCode)
}

// up resumes the workspace that the request's source names, or makes one for that source.
func (r *run) up(ctx context.Context, request workspace.Request, data string) (workspace.Report, error) {
	if source, err := clone.Parse(request.Source, ""); err == nil && r.inPlace {
		if source.Origin != nil {
			return workspace.Report{}, fault.New(fault.InvalidArgument, "--in-place needs a folder to work on").Next("Leave it out to work on a clone.")
		}
		if err := checkOutOfReach(source.Folder, data); err != nil {
			return workspace.Report{}, err
		}
	}
	request.Private, request.InPlace = !r.inPlace, r.inPlace
	report, err := r.host.Up(ctx, request)
	if err != nil {
		return report, err
	}
	// A workspace that was given by its name may have been made on any folder.
	return report, checkOutOfReach(report.Folder, data)
}

// checkOutOfReach refuses a workspace's folder that holds the settings of the CLI or of its lock-down.
func checkOutOfReach(folder, data string) error {
	home, _ := os.UserHomeDir() // Without a home, there are no settings in it.
	for _, private := range []string{data, home, os.Getenv("CLAUDE_CONFIG_DIR"), os.Getenv("CODEX_HOME"), os.Getenv("GEMINI_CLI_HOME")} {
		if resolved, err := filepath.EvalSymlinks(private); err == nil && private != "" && folder != "" && clone.IsWithin(resolved, folder) {
			return fault.New(fault.Denied, "the model could change its own lock-down, because %q holds %q", folder, private).
				Next("Work on a clone, or on a folder further down.")
		}
	}
	return nil
}

// prepare returns the call that starts the CLI, locked down and connected to the workspace.
func (r *run) prepare(ctx context.Context) (program.Call, error) {
	hostctl, err := r.selfFor(r.w)
	if err != nil {
		return program.Call{}, err
	}
	session := agentcli.Session{Dir: r.dir, UserServers: r.userServers, Task: r.task, Args: r.cliArgs}
	session.Servers = []agentcli.Server{{Name: "bulkhead", Command: slices.Concat(hostctl, []string{"mcp", r.w.Name, "--tools", contract.CodingTools})}}
	if r.allowPackages {
		session.Servers = append(session.Servers, agentcli.Server{Name: "packages", Command: slices.Concat(hostctl, []string{"packages", r.w.Name, r.packageRecord()})})
	}
	client, err := r.w.Guest.NewClient(ctx, r.client)
	if err != nil {
		return program.Call{}, err
	}
	defer client.Close()
	project, err := r.cli.ProjectInstructions(ctx, client.ReadFile)
	if err != nil {
		return program.Call{}, err
	}
	session.Instructions = r.briefing() + project
	return r.cli.Prepare(ctx, session)
}

func (r *run) packageRecord() string { return filepath.Join(r.dir, "packages.txt") }

// ending says how a CLI ended.
type ending struct {
	ExitCode int `json:"exitCode"`
	// EndedBy is "exit", "interrupt" or "max-time".
	EndedBy string  `json:"endedBy"`
	Seconds float64 `json:"seconds"`
}

// wait runs the CLI to its end, or until Ctrl-C or --max-time.
func (r *run) wait(ctx context.Context, call program.Call) (ending, error) {
	const timeToSave = 5 * time.Second
	call.Stdout, call.Stderr, call.Limit, call.Grace = os.Stdout, os.Stderr, r.maxTime, timeToSave
	if call.Interactive = r.task == ""; call.Interactive || !isTerminal(os.Stdin) {
		call.Stdin = os.Stdin
	}
	if r.json && !call.Interactive {
		call.Stdout = os.Stderr // Standard output is for the summary alone.
	}
	if before, err := term.SaveState(os.Stdin.Fd()); err == nil && call.Interactive {
		defer term.RestoreTerminal(os.Stdin.Fd(), before) //nolint:errcheck // A CLI that is killed leaves raw mode on. This fails only if the terminal has gone.
	}
	began := time.Now()
	code, err := program.Run(ctx, call)
	result := ending{ExitCode: code, EndedBy: "exit", Seconds: time.Since(began).Round(time.Millisecond).Seconds()}
	switch {
	case ctx.Err() != nil:
		result.ExitCode, result.EndedBy = exitInterrupted, "interrupt"
	case fault.CodeOf(err) == program.TimedOut:
		result.ExitCode, result.EndedBy = exitOutOfTime, "max-time"
	case err != nil:
		return result, err
	case code < 0: // A signal ended it.
		result.ExitCode = exitFailed
	}
	return result, nil
}
