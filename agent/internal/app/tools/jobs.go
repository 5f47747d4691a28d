package tools

import (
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
	Cursor  *int64 `json:"cursor,omitempty" doc:"Byte to read from; negative counts from the end. Default: where the last read stopped"`
	WaitMs  int    `json:"waitMs,omitempty" min:"0" max:"300000" doc:"How long to wait for waitFor, or for the job to end"`
	WaitFor string `json:"waitFor,omitempty" enum:"output,port,exit" default:"output"`
}

type jobInputArgs struct {
	JobID string `json:"jobId"`
	Text  string `json:"text,omitempty" doc:"Sent as it is; end a line with \\n"`
	Close bool   `json:"close,omitempty" doc:"Then end the input, as Ctrl-D does"`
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

func jobTools(runner *jobs.Runner) []mcpserver.Tool {
	output := mcpserver.Declare(mcpserver.Spec{
		Name:        "job_output",
		Description: "Get a job's new output (stdout and stderr together), its state and the TCP ports it listens on.",
	}, func(ctx context.Context, call *mcpserver.Call, args jobOutputArgs) (mcpserver.Reply, error) {
		if args.JobID == "" {
			return listJobs(runner, call.Budget)
		}
		job, err := runner.Job(args.JobID)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		cursor := job.Cursor()
		if args.Cursor != nil {
			cursor = *args.Cursor
		}
		if args.WaitMs > 0 {
			awaitJob(ctx, job, cursor, args)
		}
		if err := ctx.Err(); err != nil {
			return mcpserver.Reply{}, err // The output stays unread for the next call.
		}
		return jobOutputReply(job, cursor, call.Budget)
	})

	input := mcpserver.Declare(mcpserver.Spec{
		Name:        "job_input",
		Description: "Write to a background job's stdin. Read its answer with job_output.",
		Effect:      mcpserver.Changes,
		OpenWorld:   true,
	}, func(_ context.Context, _ *mcpserver.Call, args jobInputArgs) (mcpserver.Reply, error) {
		job, err := runner.Job(args.JobID)
		if err == nil {
			err = job.Write(args.Text, args.Close)
		}
		if err != nil {
			return mcpserver.Reply{}, err
		}
		return mcpserver.JSON(struct {
			JobID  string `json:"jobId"`
			Sent   int    `json:"sentBytes"`
			Closed bool   `json:"closed,omitempty"`
		}{job.ID, len(args.Text), args.Close})
	})

	stop := mcpserver.Declare(mcpserver.Spec{
		Name:        "job_stop",
		Description: "End a job and all its processes (SIGTERM, then SIGKILL), and get its unread output.",
		Effect:      mcpserver.Controls,
		Idempotent:  true,
	}, func(_ context.Context, call *mcpserver.Call, args jobStopArgs) (mcpserver.Reply, error) {
		job, err := runner.Job(args.JobID)
		if err != nil {
			return mcpserver.Reply{}, err
		}
		job.Stop()
		<-job.Done()
		return jobOutputReply(job, job.Cursor(), call.Budget)
	})
	return []mcpserver.Tool{output, input, stop}
}

func awaitJob(ctx context.Context, job *jobs.Job, cursor int64, args jobOutputArgs) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(args.WaitMs)*time.Millisecond)
	defer cancel()
	switch args.WaitFor {
	case "output":
		job.AwaitOutput(ctx, cursor)
	case "port":
		job.AwaitPort(ctx)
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
			advice = joinSentences(advice, fmt.Sprintf("A log keeps its first %d KiB and its last %d MiB. To keep everything, redirect the command to a file.", jobs.LogHead>>10, jobs.LogTail>>20))
		}
		return mcpserver.JSON(jobPage{state, page.Text, page.Next, page.Skipped, page.Left, advice})
	})
	job.SetCursor(page.Next)
	reply.Notices = append(encodingNotices(page.Text), result.Notices...)
	return reply, err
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
