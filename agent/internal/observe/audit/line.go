package audit

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"bulkhead/agent/internal/proc/resources"
)

// String formats an entry for a person, on one line that is safe for a terminal.
func (e Entry) String() string {
	line := e.Time.Local().Format(time.DateTime) + "  "
	if e.Guard != nil {
		return Printable(line + e.Guard.describe())
	}
	if j := e.Job; j != nil {
		return Printable(line + fmt.Sprintf("%-20s %-12s %8s  %q  %s", "job ended", j.status("ok"), rounded(j.Milliseconds), j.Command, j.JobID))
	}
	caller := e.Transport
	if e.Client != "" {
		caller = e.Client + "/" + caller
	}
	line += fmt.Sprintf("%-20s %-12s %8s  %s  %s", e.Tool, e.status(e.Outcome), rounded(e.Milliseconds), caller, e.Arguments)
	if e.JobID != "" {
		line += "  " + e.JobID
	}
	if e.Checkpoint != "" {
		line += "  checkpoint " + e.Checkpoint
	}
	return Printable(line)
}

func rounded(milliseconds float64) time.Duration {
	took := time.Duration(milliseconds * float64(time.Millisecond))
	if took >= 100*time.Millisecond {
		return took.Round(10 * time.Millisecond)
	}
	return took.Round(10 * time.Microsecond)
}

// status says how a command failed, or returns outcome if it did not fail.
func (e CommandEnd) status(outcome string) string {
	switch {
	case e.EndedBy != "" && e.EndedBy != "exit":
		return e.EndedBy
	case e.ExitCode != nil && *e.ExitCode != 0:
		return "exit " + strconv.Itoa(*e.ExitCode)
	}
	return outcome
}

func (g *GuardAction) describe() string {
	line := fmt.Sprintf("%-20s %-12s ", "memory guard", g.Action)
	if g.Process != "" {
		line += fmt.Sprintf("%s (pid %d, %s) ", g.Process, g.PID, resources.Size(g.Size))
	}
	if g.Job != "" {
		line += "in " + g.Job + " "
	}
	line += fmt.Sprintf("with %s of %s in use", resources.Size(g.Used), resources.Size(g.Limit))
	if g.Cause != "" {
		line += ", to make room for " + g.Cause
	}
	return line
}

// Printable writes each character that a terminal would act on, or not show, as
// \uXXXX. Compact JSON keeps its meaning.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
