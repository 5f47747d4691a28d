package dashboard

import (
	"context"
	"encoding/json"

	"bulkhead/internal/fault"
)

type callQuery struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

// Reply is the result of a tool call. If the call was refused, Code is set and Text is the
// error.
type Reply struct {
	Text string     `json:"text"`
	Code fault.Code `json:"code,omitempty"`
	// Partial means that the call did only some of its work.
	Partial bool `json:"partial,omitempty"`
}

func (d *Dashboard) call(ctx context.Context, query callQuery) (Reply, error) {
	switch query.Tool {
	case "list_checkpoints", "set_mode":
	case "restore_checkpoint":
		ctx = context.WithoutCancel(ctx) // A restore must finish even if the page is closed.
	case "job_stop":
		defer d.prepareStop(query.Arguments)()
	default:
		return Reply{}, fault.New(fault.InvalidArgument, "the dashboard has no button for %.40q", query.Tool).Next("Call other tools at /api or /mcp.")
	}
	reply, err := d.options.Call(ctx, query.Tool, query.Arguments)
	if err != nil {
		return Reply{Text: err.Error(), Code: fault.CodeOf(err)}, nil
	}
	return reply, nil
}

// prepareStop lists a foreground command as a job, so that job_stop can find it. job_stop also
// consumes the job's unread output, so the returned function resets the cursor for the model
// to read that output later.
func (d *Dashboard) prepareStop(arguments json.RawMessage) (restore func()) {
	var args struct {
		JobID string `json:"jobId"`
	}
	_ = json.Unmarshal(arguments, &args) // job_stop says what is wrong with them.
	for _, j := range d.jobs() {
		if j.ID == args.JobID {
			j.List()
			cursor := j.Cursor()
			return func() { j.SetCursor(cursor) }
		}
	}
	return func() {}
}
