package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/procfs"
)

// These limit how many log entries, and how many bytes of each job's output, one reply holds.
const (
	maxEntries = 1000
	maxOutput  = 16 << 10
)

// stateQuery says which log entries and samples the page already has, and which jobs' output
// it shows.
type stateQuery struct {
	Log     *audit.Cursor `json:"log"`
	Sampled int64         `json:"sampled"`
	Outputs []string      `json:"outputs"`
}

type state struct {
	Mode      string        `json:"mode"`
	Memory    sample        `json:"memory"`
	LimitedBy string        `json:"bound"`
	Samples   []sample      `json:"samples"`
	Jobs      []job         `json:"jobs"`
	Entries   []audit.Entry `json:"entries"`
	Log       audit.Cursor  `json:"log"`
	// Unreadable counts the lines of the log that were skipped while reading Entries.
	Unreadable int `json:"torn"`
	// LogError is why the timeline is incomplete, if it is.
	LogError string `json:"logTrouble,omitempty"`
}

type job struct {
	ID           string   `json:"id"`
	Command      string   `json:"command"`
	Milliseconds int64    `json:"durationMs"`
	Memory       int64    `json:"memory"`
	Peak         int64    `json:"peak"`
	Processes    int      `json:"processes"`
	Paused       int      `json:"paused"`
	Ports        []uint16 `json:"ports,omitempty"`
	Output       string   `json:"output"`
	// EndedBy is empty while the job runs.
	EndedBy  jobs.EndReason `json:"endedBy,omitempty"`
	ExitCode int            `json:"exitCode"`
	Advice   string         `json:"advice,omitempty"`
}

func (d *Dashboard) state(_ context.Context, query stateQuery) (state, error) {
	memory := d.options.Guard.Memory()
	s := state{
		Mode: d.options.Mode(), Samples: d.chart.samplesAfter(query.Sampled), Memory: sampleOf(memory, time.Now()),
		LimitedBy: d.options.Names.Sprintf("%s", memory.LimitedBy), Jobs: []job{}, Entries: []audit.Entry{},
	}
	for _, j := range d.jobs() {
		s.Jobs = append(s.Jobs, d.describe(j, slices.Contains(query.Outputs, j.ID)))
	}
	// An error does not fail the request, because the page is useful without the timeline.
	if err := cmp.Or(d.readLog(&s, query.Log), d.options.Log.WriteError()); err != nil {
		s.LogError = err.Error()
	}
	return s, nil
}

// readLog takes the timeline from the audit log's file, so that it reaches back
// past a restart and shows `bulkhead run` and other agents in this workspace.
func (d *Dashboard) readLog(s *state, from *audit.Cursor) (err error) {
	log := d.options.Log
	if from != nil {
		s.Log = *from
	} else if s.Log, err = audit.Tail(log.Dir(), maxEntries); err != nil {
		return err
	}
	s.Log, s.Unreadable, err = audit.Read(log.Dir(), s.Log, func(entry audit.Entry, _ []byte) {
		if d.inTimeline(entry) {
			s.Entries = keepNewest(s.Entries, entry)
		}
	})
	return err
}

// inTimeline leaves out other workspaces, and the page's own previews.
func (d *Dashboard) inTimeline(e audit.Entry) bool {
	if e.Call != nil && e.Transport == audit.DashboardTransport && (e.Tool == "list_checkpoints" || bytes.Contains(e.Arguments, []byte(`"dryRun":true`))) {
		return false
	}
	return e.Workspace == "" || e.Workspace == d.options.Log.Workspace() // `bulkhead run` has none.
}

// keepNewest appends an entry, and drops the oldest if there are more than maxEntries.
func keepNewest(entries []audit.Entry, entry audit.Entry) []audit.Entry {
	return append(entries[max(0, len(entries)+1-maxEntries):], entry)
}

// jobs returns the running commands, foreground ones included, and then the ended jobs, newest
// first.
func (d *Dashboard) jobs() []*jobs.Job {
	list := d.options.Runner.Running()
	for _, j := range slices.Backward(d.options.Runner.Jobs()) {
		if !slices.Contains(list, j) {
			list = append(list, j)
		}
	}
	return list
}

func (d *Dashboard) describe(j *jobs.Job, withOutput bool) job {
	result, ended := j.Result()
	view := job{
		ID: j.ID, Command: fmt.Sprintf("%.500s", d.options.Log.Redact(j.Line)),
		Milliseconds: result.Duration.Milliseconds(), Peak: result.Peak,
		EndedBy: result.EndedBy, ExitCode: result.ExitCode, Advice: result.Advice,
	}
	if withOutput {
		view.Output = d.options.Log.RedactEnd(j.Page(-maxOutput-audit.MaxResultText, 2*maxOutput).Text, maxOutput)
	}
	if ended {
		return view
	}
	processes := j.Processes()
	view.Processes = len(processes)
	for _, p := range processes {
		size, _ := procfs.System.Footprint(p.PID) // One that has just ended holds nothing.
		view.Memory += size
		if p.State == procfs.Stopped {
			view.Paused++
		}
	}
	for _, address := range procfs.System.Listening(processes) {
		view.Ports = append(view.Ports, address.Port())
	}
	view.Ports = slices.Compact(view.Ports)
	return view
}
