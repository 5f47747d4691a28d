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

	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

const defaultTimeout = 5 * time.Second

func (c commands) execTool() mcpserver.Tool {
	return mcpserver.Declare(mcpserver.Spec{
		Name: "shell_exec",
		Description: "Run a command with bash (sh if there is none) in the user's login environment, with no terminal. Nothing carries over between calls. " +
			"A non-zero exitCode is a normal result; endedBy and advice say what happened. Raise timeout for builds and tests, " +
			"and use background for servers and anything over a minute. What a command leaves running becomes a job.",
		Effect:    mcpserver.Changes,
		OpenWorld: true,
	}, c.exec)
}

type execArgs struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout,omitempty" min:"1" max:"300000" doc:"Milliseconds; default 5000, or none in the background"`
	Cwd        string `json:"cwd,omitempty"`
	Stdin      string `json:"stdin,omitempty" content:"true"`
	Background bool   `json:"background,omitempty" doc:"Return a jobId at once"`
	Pace       bool   `json:"pace,omitempty" default:"true" doc:"Let the memory guard pause workers and size pools"`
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

type execResult struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	commandOutcome
	Omitted int64  `json:"omittedBytes,omitempty"`
	JobID   string `json:"jobId,omitempty"`
	Advice  string `json:"advice,omitempty"`
}

func (c commands) exec(ctx context.Context, call *mcpserver.Call, args execArgs) (mcpserver.Reply, error) {
	dir, err := c.directory(args.Cwd)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	command := jobs.Command{
		Script: args.Command, Dir: dir, Stdin: args.Stdin, NoPace: !args.Pace, Keep: call.Budget,
		Timeout: milliseconds(args.Timeout), Background: args.Background,
	}
	if !args.Background {
		command.Timeout = cmp.Or(command.Timeout, defaultTimeout)
		command.Progress = progressTo(call)
	}
	result, err := c.runner.Run(ctx, command)
	if err != nil {
		return mcpserver.Reply{}, err
	}
	if args.Background {
		reply, err := mcpserver.JSON(execResult{JobID: result.Job.ID, Advice: "It runs in the background. Follow it with job_output and end it with job_stop."})
		reply.Notices = slices.Concat(result.Notices, c.environmentNotices(ctx, result))
		return reply, err
	}
	result.Advice = joinSentences(result.Advice, c.untracedAdvice(result.Job))
	reply, err := execReply(result, command.Timeout, call.Budget)
	reply.Notices = append(append(reply.Notices, result.Notices...), c.environmentNotices(ctx, result)...)
	return reply, err
}

func (c commands) directory(cwd string) (string, error) {
	if cwd == "" {
		return c.roots.Dirs()[0], nil
	}
	path, err := c.roots.Resolve(cwd)
	if err != nil {
		return "", err
	}
	if unix.Access(path.Abs+"/.", unix.X_OK) != nil {
		return "", fault.New(fault.NotFound, "cwd %s is not a directory that can be entered", path).Next("Create it first, or choose another.")
	}
	return path.Abs, nil
}

func execReply(result jobs.Result, timeout time.Duration, budget int) (mcpserver.Reply, error) {
	advice := result.Advice
	if result.EndedBy == jobs.Timeout {
		advice = joinSentences(fmt.Sprintf("Its process tree was ended after %d ms. Raise timeout (up to 300000), or use background: true and follow it with job_output.", timeout.Milliseconds()), advice)
	}
	if n := len(result.Leftover); n > 0 {
		advice = joinSentences(advice, fmt.Sprintf("It left %q running as a job (%d in all). Follow it with job_output and end it with job_stop.", result.Leftover[0], n))
	}

	var body execResult
	reply, err := shrinkToFit(budget, func(room int) (mcpserver.Reply, error) {
		body = execResult{commandOutcome: outcomeOf(result), Advice: advice}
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

func (r *execResult) excerpt(stream jobs.Excerpt, room int) string {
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
