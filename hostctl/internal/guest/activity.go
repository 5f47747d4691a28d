package guest

import (
	"cmp"
	"context"
	"encoding/json"

	"bulkhead/hostctl/internal/program"
)

// Activity sums up a part of the agent's audit log.
type Activity struct {
	Calls    int             `json:"calls"`
	Commands int             `json:"commands"`
	Failed   []FailedCommand `json:"failedCommands"`
	// Guard counts the memory guard's actions, such as "paused" and "ended".
	Guard map[string]int `json:"guard"`
}

// FailedCommand is a command that ended with anything but exit code 0.
type FailedCommand struct {
	Command string `json:"command"`
	commandEnd
	// PassedLater means that the same command was run again, and succeeded.
	PassedLater bool `json:"passedLater,omitempty"`
}

type commandEnd struct {
	ExitCode *int `json:"exitCode,omitempty"`
	// EndedBy is "exit", or a reason such as "timeout" or "memory_guard". It is empty while a command runs.
	EndedBy string `json:"endedBy"`
}

// logEntry has the fields of an entry of the audit log that Activity needs.
type logEntry struct {
	Client, Tool string
	Arguments    struct{ Command string }
	commandEnd
	Job struct {
		Command string
		commandEnd
	}
	Guard struct{ Action string }
}

// NoActivity is an empty Activity, whose lists are not null in JSON.
func NoActivity() Activity { return Activity{Failed: []FailedCommand{}, Guard: map[string]int{}} }

// ActivityAfter sums up the audit log after the last call of the named client. A time would not
// do, because the container's clock may differ from the host's.
func (g Guest) ActivityAfter(ctx context.Context, client string) (Activity, error) {
	activity := NoActivity()
	lines := &program.Lines{Each: func(line []byte) {
		var entry logEntry
		_ = json.Unmarshal(line, &entry) // A refused call may have arguments of other types. The other fields are still set.
		if entry.Client == client {
			activity = NoActivity()
		} else {
			activity.add(entry)
		}
	}}
	ctx, cancel := program.WithTimeout(ctx, g.Limits.Query, "bulkhead log")
	defer cancel()
	var stderr program.Tail
	code, err := g.Subcommand(ctx, lines, &stderr, "log", "--lines=0", "--json")
	if err == nil && code != 0 {
		err = agentFailed("log", program.Result{Code: code, ErrorSummary: stderr.Summary()})
	}
	return activity, err
}

func (a *Activity) add(entry logEntry) {
	if entry.Tool != "" {
		a.Calls++
	}
	if entry.Arguments.Command != "" {
		a.Commands++
	}
	if entry.Guard.Action != "" {
		a.Guard[entry.Guard.Action]++
	}
	command, end := cmp.Or(entry.Arguments.Command, entry.Job.Command), cmp.Or(entry.commandEnd, entry.Job.commandEnd)
	switch {
	case end.EndedBy == "":
	case end.EndedBy != "exit" || end.ExitCode == nil || *end.ExitCode != 0:
		a.Failed = append(a.Failed, FailedCommand{Command: command, commandEnd: end})
	default:
		for i := range a.Failed {
			if a.Failed[i].Command == command {
				a.Failed[i].PassedLater = true
			}
		}
	}
}
