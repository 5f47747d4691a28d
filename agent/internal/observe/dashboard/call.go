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

// Reply is a tool's text. A refusal is an answer too, with its code.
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
		ctx = context.WithoutCancel(ctx) // Closing the page does not take back the click.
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

// prepareStop lets job_stop find a foreground command, which has no listed id.
// The function that it returns leaves the job's last output unread for the
// model, though job_stop has handed it to the page.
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
