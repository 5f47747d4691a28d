package tools

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/internal/mcpserver"
)

type jobOutputArgs struct {
	JobID   string `json:"jobId,omitempty" doc:"Omit to list the jobs"`
	Cursor  *int64 `json:"cursor,omitempty" doc:"Byte to read from; negative counts from the end. Default: what is new"`
	WaitMs  int    `json:"waitMs,omitempty" min:"0" max:"300000" doc:"How long to wait for waitFor"`
	WaitFor string `json:"waitFor,omitempty" enum:"output,port,exit" default:"output"`
	Search  string `json:"search,omitempty" doc:"Give the lines that match this regex"`
}

type jobInputArgs struct {
	JobID  string   `json:"jobId"`
	Text   string   `json:"text,omitempty" doc:"End a line with \\n"`
	Keys   []string `json:"keys,omitempty" doc:"Then press these: ctrl-c, enter, up, tab..."`
	Close  bool     `json:"close,omitempty" doc:"Then end the input"`
	WaitMs *int     `json:"waitMs,omitempty" min:"0" max:"300000"`
}

type jobStopArgs struct {
	JobID string `json:"jobId"`
}

// jobState is a job without its output.
type jobState struct {
	JobID   string `json:"jobId"`
	Command string `json:"command"`
	State   string `json:"state"`
	commandOutcome
	Processes int      `json:"processes,omitempty"`
	Ports     []uint16 `json:"ports,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
}

type jobPage struct {
	jobState
	Output    string `json:"output"`
	Cursor    int64  `json:"cursor"`
	Skipped   int64  `json:"skippedBytes,omitempty"`
	Remaining int64  `json:"remainingBytes,omitempty"`
	Advice    string `json:"advice,omitempty"`
}

type jobList struct {
	Jobs    []jobState `json:"jobs"`
	Omitted int        `json:"omitted,omitempty"`
}

// answerWait is how long job_input waits by default for a job of shell's to answer.
const answerWait = 10 * time.Second

func jobTools(runner *jobs.Runner) []mcpserver.Tool {
	output := mcpserver.Declare(mcpserver.Spec{
		Name:        "job_output",
		Description: "Get a job's new output, its state and the ports it listens on.",
	}, func(ctx context.Context, call *mcpserver.Call, args jobOutputArgs) (mcpserver.Reply, error) {
		if args.JobID == "" {
			return listJobs(runner, call.Budget)
		}
		job, err := runner.Job(args.JobID)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		return readJob(ctx, job, args, call.Budget)
	})

	input := mcpserver.Declare(mcpserver.Spec{
		Name:        "job_input",
		Description: "Send input to a job, or interrupt it. A job from shell returns its answer.",
		Effect:      mcpserver.Changes,
		OpenWorld:   true,
	}, func(ctx context.Context, call *mcpserver.Call, args jobInputArgs) (mcpserver.Reply, error) {
		job, err := runner.Job(args.JobID)
		if err == nil {
			err = job.Send(jobs.Input{Text: args.Text, Keys: args.Keys, Close: args.Close})
		}
		switch {
		case err != nil:
			return mcpserver.Reply{}, err
		case job.Interactive():
			wait := cmp.Or(args.WaitMs, new(int(answerWait.Milliseconds())))
			return readJob(ctx, job, jobOutputArgs{WaitMs: *wait, WaitFor: "exit"}, call.Budget)
		case args.WaitMs != nil:
			return readJob(ctx, job, jobOutputArgs{WaitMs: *args.WaitMs, WaitFor: "output"}, call.Budget)
		}
		return mcpserver.JSON(struct {
			JobID  string `json:"jobId"`
			Sent   int    `json:"sentBytes"`
			Closed bool   `json:"closed,omitempty"`
		}{job.ID, len(args.Text), args.Close})
	})

	stop := mcpserver.Declare(mcpserver.Spec{
		Name:        "job_stop",
		Description: "End a job and all its processes, and get its unread output.",
		Effect:      mcpserver.Controls,
		Idempotent:  true,
	}, func(ctx context.Context, call *mcpserver.Call, args jobStopArgs) (mcpserver.Reply, error) {
		job, err := runner.Job(args.JobID)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		job.Stop()
		<-job.Done()
		return readJob(ctx, job, jobOutputArgs{}, call.Budget)
	})
	return []mcpserver.Tool{output, input, stop}
}

// readJob waits as args ask, and replies in the form of the tool that started the job.
func readJob(ctx context.Context, job *jobs.Job, args jobOutputArgs, budget int) (mcpserver.Reply, error) {
	cursor := *cmp.Or(args.Cursor, new(job.Cursor()))
	if args.WaitMs > 0 {
		awaitJob(ctx, job, cursor, args)
	}
	switch {
	case ctx.Err() != nil:
		return mcpserver.Reply{}, ctx.Err() // The output stays unread for the next call.
	case args.Search != "":
		return matchingLinesReply(job, args.Search, *cmp.Or(args.Cursor, new(int64)), budget)
	case !job.Interactive():
		return jobOutputReply(job, cursor, budget)
	case args.Cursor != nil:
		return pageReply(job, cursor, budget), nil
	}
	result, _ := job.Result()
	return newOutputReply(job, result, budget), nil
}

func awaitJob(ctx context.Context, job *jobs.Job, cursor int64, args jobOutputArgs) {
	ctx, cancel := context.WithTimeout(ctx, milliseconds(args.WaitMs))
	defer cancel()
	switch {
	case args.WaitFor == "port":
		job.AwaitPort(ctx)
	case job.Interactive():
		job.Await(ctx, args.WaitFor == "output")
	case args.WaitFor == "output":
		job.AwaitOutput(ctx, cursor)
	default:
		select {
		case <-job.Done():
		case <-ctx.Done():
		}
	}
}

func stateOf(job *jobs.Job) (jobState, jobs.Result) {
	result, ended := job.Result()
	state := jobState{JobID: job.ID, Command: fmt.Sprintf("%.120s", job.Line), State: "ended", commandOutcome: outcomeOf(result)}
	if !ended {
		processes := job.Processes()
		state.State, state.Processes = "running", len(processes)
		for _, address := range procfs.System.Listening(processes) {
			state.Ports = append(state.Ports, address.Port())
			state.Addresses = append(state.Addresses, address.String())
		}
		state.Ports = slices.Compact(state.Ports)
	}
	return state, result
}

func jobOutputReply(job *jobs.Job, cursor int64, budget int) (mcpserver.Reply, error) {
	// The state is read before the output, so a job that is reported as ended has no output
	// still to arrive.
	state, result := stateOf(job)
	var page jobs.Page
	reply, err := shrinkToFit(budget, func(room int) (mcpserver.Reply, error) {
		page = job.Page(cursor, room)
		advice := result.Advice
		if advice == "" {
			advice = job.Explain(page.Text)
		}
		if page.Skipped > 0 {
			advice = joinSentences(advice, logLimitAdvice())
		}
		return mcpserver.JSON(jobPage{state, page.Text, page.Next, page.Skipped, page.Left, advice})
	})
	job.SetCursor(page.Next)
	reply.Notices = append(encodingNotices(page.Text), result.Notices...)
	return reply, err
}

func logLimitAdvice() string {
	return fmt.Sprintf("A log keeps its first %d KiB and its last %d MiB. To keep everything, redirect the command to a file.", jobs.LogHead>>10, jobs.LogTail>>20)
}

func listJobs(runner *jobs.Runner, budget int) (mcpserver.Reply, error) {
	list := jobList{Jobs: []jobState{}}
	for _, job := range runner.Jobs() {
		state, _ := stateOf(job)
		list.Jobs = append(list.Jobs, state)
	}
	for {
		reply, err := mcpserver.JSON(list)
		if err != nil || len(reply.Text) <= budget || len(list.Jobs) == 0 {
			return reply, err
		}
		oldest := max(0, slices.IndexFunc(list.Jobs, func(s jobState) bool { return s.EndedBy != "" }))
		list.Jobs, list.Omitted = slices.Delete(list.Jobs, oldest, oldest+1), list.Omitted+1
	}
}
