package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/agent/internal/proc/shell"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// Shell declares shell_exec, shell and the job tools. If enabled is false, calls to them are refused.
func Shell(set *roots.Set, runner *jobs.Runner, box *sandbox.Sandbox, enabled bool) []mcpserver.Tool {
	c := commands{set, runner, box, shell.NewSessions(runner, set.Dirs()[0])}
	all := append([]mcpserver.Tool{c.execTool(), c.shellTool()}, jobTools(runner)...)
	if !enabled {
		for i := range all {
			all[i].Withheld = fault.New(Disabled, "%s is off", all[i].Name).Next(`Ask the user to restart Bulkhead with --shell, or to set the dev container feature's option "shell".`)
		}
	}
	return all
}

// commands is what the tools that run a command line share.
type commands struct {
	roots    *roots.Set
	runner   *jobs.Runner
	sandbox  *sandbox.Sandbox
	sessions *shell.Sessions
}

type shellArgs struct {
	Command string `json:"command"`
	Session string `json:"session,omitempty" doc:"Name of a separate session"`
	TTY     bool   `json:"tty,omitempty" doc:"Give it a terminal"`
	WaitMs  int    `json:"waitMs,omitempty" min:"0" max:"300000" default:"45000"`
	Timeout int    `json:"timeout,omitempty" min:"1" max:"86400000" doc:"Kill it after this many ms"`
	Pace    bool   `json:"pace,omitempty" default:"true" doc:"Let the memory guard pause workers and size pools"`
	// Description is ignored. Models send one because their built-in shells take it.
	Description string `json:"description,omitempty"`
}

func (c commands) shellTool() mcpserver.Tool {
	tool := mcpserver.Declare(mcpserver.Spec{
		Name: "shell",
		Description: "Run a bash command. The directory, variables, functions and aliases carry over. " +
			"If it waits for input or outlasts waitMs, it goes on as a job.",
		Effect:    mcpserver.Changes,
		OpenWorld: true,
		// The guard's advice names pace when it matters.
		UnlistedArguments: []string{"pace", "description"},
	}, c.shell)
	tool.Unlisted = true
	return tool
}

func (c commands) shell(ctx context.Context, call *mcpserver.Call, args shellArgs) (mcpserver.Reply, error) {
	key := shell.Key{Name: args.Session}
	if args.Session == "" {
		key.Connection = call.Caller.Connection
	}
	command := jobs.Command{
		Script: args.Command, Streams: jobs.TerminalInput, Progress: progressTo(call), NoPace: !args.Pace,
		Wait: milliseconds(args.WaitMs), Timeout: milliseconds(args.Timeout),
	}
	if args.TTY {
		command.Streams = jobs.Terminal
	}
	result, err := c.sessions.Run(ctx, key, command)
	if err == nil {
		err = ctx.Err() // The output stays unread for job_output.
	}
	if err != nil {
		return mcpserver.Reply{}, err
	}
	var notes []string
	if result.NewDir != "" {
		notes = append(notes, fmt.Sprintf("Now in %q.", result.NewDir))
	}
	notes = slices.Concat(notes, []string{c.untracedAdvice(result.Job)}, c.environmentNotices(ctx, result.Result))
	return newOutputReply(result.Job, result.Result, call.Budget, notes...), nil
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func progressTo(call *mcpserver.Call) func(time.Duration, string) {
	return func(elapsed time.Duration, lastLine string) {
		call.Progress(strings.TrimSuffix(fmt.Sprintf("running for %v: %s", elapsed.Round(time.Second), lastLine), ": "))
	}
}

// untracedAdvice names a process that appeared while a command ran and shows no sign of its origin.
func (c commands) untracedAdvice(job *jobs.Job) string {
	untraced := c.runner.Untraced(job.Started)
	if len(untraced) == 0 {
		return ""
	}
	return fmt.Sprintf("A process that may be this command's has detached itself and still runs, as %s. End it with job_stop.", untraced[0].ID)
}

// environmentNotices warn if a command ran without the sandbox, or may have failed for lack of
// the user's login environment.
func (c commands) environmentNotices(ctx context.Context, result jobs.Result) []string {
	notices := c.sandbox.UnconfinedNotice(result.Confined)
	const notFound = 127
	if result.ExitCode == notFound {
		if trouble := c.runner.LoginTrouble(ctx); trouble != "" {
			notices = append(notices, "Commands may lack the user's login environment: "+trouble+".")
		}
	}
	return notices
}
