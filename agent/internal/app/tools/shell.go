package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

const defaultTimeout = 5 * time.Second

// Shell declares shell_exec and the job tools. If enabled is false, calls to them are refused.
func Shell(set *roots.Set, runner *jobs.Runner, box *sandbox.Sandbox, enabled bool) []mcpserver.Tool {
	s := shell{set, runner, box}
	exec := mcpserver.Declare(mcpserver.Spec{
		Name: "shell_exec",
		Description: "Run a command with bash (sh if there is none) in the user's login environment, with no terminal. Nothing carries over between calls. " +
			"A non-zero exitCode is a normal result; endedBy and advice say what happened. Raise timeout for builds and tests, " +
			"and use background for servers and anything over a minute. What a command leaves running becomes a job.",
		Effect:    mcpserver.Changes,
		OpenWorld: true,
	}, s.exec)
	all := append([]mcpserver.Tool{exec}, jobTools(runner)...)
	if !enabled {
		for i := range all {
			all[i].Withheld = fault.New(Disabled, "%s is off", all[i].Name).Next(`Ask the user to restart Bulkhead with --shell, or to set the dev container feature's option "shell".`)
		}
	}
	return all
}

type shell struct {
	roots   *roots.Set
	runner  *jobs.Runner
	sandbox *sandbox.Sandbox
}

type shellArgs struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout,omitempty" min:"1" max:"300000" doc:"Milliseconds; default 5000, or none in the background"`
	Cwd        string `json:"cwd,omitempty"`
	Stdin      string `json:"stdin,omitempty" content:"true"`
	Background bool   `json:"background,omitempty" doc:"Return a jobId at once"`
	Pace       bool   `json:"pace,omitempty" default:"true" doc:"Let the memory guard pause parallel workers"`
}

// commandOutcome says how a command ended and what it used. The results of shell_exec and the
// job tools share it.
type commandOutcome struct {
	ExitCode *int           `json:"exitCode,omitempty"`
	EndedBy  jobs.EndReason `json:"endedBy,omitempty"`
	Signal   string         `json:"signal,omitempty"`
	Duration int64          `json:"durationMs"`
	Peak     int64          `json:"peakMemoryBytes"`
	Paused   int64          `json:"pausedMs,omitempty"`
}

func outcomeOf(r jobs.Result) commandOutcome {
	o := commandOutcome{EndedBy: r.EndedBy, Signal: unix.SignalName(r.Signal), Duration: r.Duration.Milliseconds(), Peak: r.Peak, Paused: r.Paused.Milliseconds()}
	if r.EndedBy != "" && r.ExitCode >= 0 {
		o.ExitCode = &r.ExitCode
	}
	return o
}

type shellResult struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	commandOutcome
	Omitted int64  `json:"omittedBytes,omitempty"`
	JobID   string `json:"jobId,omitempty"`
	Advice  string `json:"advice,omitempty"`
}

func (s shell) exec(ctx context.Context, call *mcpserver.Call, args shellArgs) (mcpserver.Reply, error) {
	dir, err := s.directory(args.Cwd)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	command := jobs.Command{
		Script: args.Command, Dir: dir, Stdin: args.Stdin, NoPace: !args.Pace, Keep: call.Budget,
		Timeout: time.Duration(args.Timeout) * time.Millisecond, Background: args.Background,
	}
	if !args.Background {
		command.Timeout = cmp.Or(command.Timeout, defaultTimeout)
		command.Progress = func(elapsed time.Duration, lastLine string) {
			call.Progress(strings.TrimSuffix(fmt.Sprintf("running for %v: %s", elapsed.Round(time.Second), lastLine), ": "))
		}
	}
	result, err := s.runner.Run(ctx, command)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	if args.Background {
		reply, err := mcpserver.JSON(shellResult{JobID: result.Job.ID, Advice: "It runs in the background. Follow it with job_output and end it with job_stop."})
		reply.Notices = slices.Concat(result.Notices, s.environmentNotices(ctx, result))
		return reply, err
	}
	if untraced := s.runner.Untraced(result.Job.Started); len(untraced) > 0 {
		result.Advice = joinSentences(result.Advice, fmt.Sprintf("A process that may be this command's has detached itself and still runs, as %s. End it with job_stop.", untraced[0].ID))
	}
	reply, err := shellReply(result, command.Timeout, call.Budget)
	reply.Notices = append(append(reply.Notices, result.Notices...), s.environmentNotices(ctx, result)...)
	return reply, err
}

func (s shell) directory(cwd string) (string, error) {
	if cwd == "" {
		return s.roots.Dirs()[0], nil
	}
	path, err := s.roots.Resolve(cwd)
	if err != nil {
		return "", err
	}
	if unix.Access(path.Abs+"/.", unix.X_OK) != nil {
		return "", fault.New(fault.NotFound, "cwd %s is not a directory that can be entered", path).Next("Create it first, or choose another.")
	}
	return path.Abs, nil
}

// environmentNotices warn if a command ran without the sandbox, or may have failed for lack of
// the user's login environment.
func (s shell) environmentNotices(ctx context.Context, result jobs.Result) (notices []string) {
	if !result.Confined && s.sandbox.Mode() != sandbox.Off {
		notices = append(notices, "This command was not sandboxed: "+s.sandbox.Status().Reason+".")
	}
	const notFound = 127
	if result.ExitCode == notFound {
		if trouble := s.runner.LoginTrouble(ctx); trouble != "" {
			notices = append(notices, "Commands may lack the user's login environment: "+trouble+".")
		}
	}
	return notices
}

func shellReply(result jobs.Result, timeout time.Duration, budget int) (mcpserver.Reply, error) {
	advice := result.Advice
	if result.EndedBy == jobs.Timeout {
		advice = joinSentences(fmt.Sprintf("Its process tree was ended after %d ms. Raise timeout (up to 300000), or use background: true and follow it with job_output.", timeout.Milliseconds()), advice)
	}
	if n := len(result.Leftover); n > 0 {
		advice = joinSentences(advice, fmt.Sprintf("It left %q running as a job (%d in all). Follow it with job_output and end it with job_stop.", result.Leftover[0], n))
	}

	var body shellResult
	reply, err := shrinkToFit(budget, func(room int) (mcpserver.Reply, error) {
		body = shellResult{commandOutcome: outcomeOf(result), Advice: advice}
		// Each stream gets half of the room, plus whatever the other leaves unused.
		errRoom := int(min(result.Stderr.Size(), max(int64(room)/2, int64(room)-result.Stdout.Size())))
		body.Stdout = body.excerpt(result.Stdout, room-errRoom)
		body.Stderr = body.excerpt(result.Stderr, errRoom)
		if body.Omitted > 0 {
			body.Advice = joinSentences(advice, "Page through the output with job_output, this jobId and cursor 0; a negative cursor counts from the end.")
		}
		if body.Omitted > 0 || len(result.Leftover) > 0 {
			body.JobID = result.Job.ID
		}
		return mcpserver.JSON(body)
	})
	if body.JobID != "" {
		result.Job.List()
	}
	reply.Notices = encodingNotices(body.Stdout + body.Stderr)
	return reply, err
}

func (r *shellResult) excerpt(stream jobs.Excerpt, room int) string {
	shown, dropped := stream.Fit(room)
	r.Omitted += dropped
	return shown
}

func encodingNotices(output string) []string {
	if utf8.ValidString(output) {
		return nil
	}
	return []string{"Some output is not UTF-8 and is shown as replacement characters. Pipe it through iconv or od to see it."}
}

func joinSentences(first, second string) string { return strings.TrimSpace(first + " " + second) }
