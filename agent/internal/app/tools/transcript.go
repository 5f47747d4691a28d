package tools

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/internal/fault"
	"bulkhead/internal/mcpserver"
)

// This file words the plain-text replies about a command that shell started:
// its output, and then one line in brackets that says how it stands.

// outputRoom is how much of a reply's budget the output gets. The rest is for the last line.
func outputRoom(budget int) int { return max(budget-1024, budget/2) }

// newOutputReply gives the output that no reply has had yet.
func newOutputReply(job *jobs.Job, result jobs.Result, budget int, notes ...string) mcpserver.Reply {
	reading := job.ReadNew(outputRoom(budget))
	output := reading.Start
	if reading.Omitted > 0 {
		job.List()
		output = endLine(output) + fmt.Sprintf("[%d bytes omitted. Read them with job_output: jobId %s, and cursor %d or a search.]\n",
			reading.Omitted, job.ID, reading.OmittedAt)
	}
	return plainReply(job, result, output+reading.End, notes)
}

// pageReply gives the output from a cursor on.
func pageReply(job *jobs.Job, cursor int64, budget int) mcpserver.Reply {
	result, _ := job.Result()
	page := job.ReadFrom(cursor, outputRoom(budget))
	var notes []string
	if page.Skipped > 0 {
		notes = append(notes, fmt.Sprintf("The %d bytes before this are gone.", page.Skipped), logLimitAdvice())
	}
	if page.Left > 0 {
		notes = append(notes, fmt.Sprintf("%d more bytes follow from cursor %d.", page.Left, page.Next))
	}
	return plainReply(job, result, page.Text, notes)
}

func plainReply(job *jobs.Job, result jobs.Result, output string, notes []string) mcpserver.Reply {
	sentences := slices.Concat([]string{statusOf(job, result), result.Advice, job.ExplainText(output)}, notes, result.Notices, encodingNotices(output))
	sentences = slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
	last := strings.Join(sentences, " ")
	if !strings.Contains(last, ". ") {
		last = strings.TrimSuffix(last, ".")
	}
	// The replacement has one byte, so that the output keeps to its room.
	return mcpserver.Text(endLine(strings.ToValidUTF8(output, "?")) + "[" + last + "]")
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// statusOf takes a result that was read before the output, so that a job that is
// said to have ended has no output still to come.
func statusOf(job *jobs.Job, result jobs.Result) string {
	if result.EndedBy != "" && len(result.Leftover) == 0 {
		return endingOf(result)
	}
	state, _ := stateOf(job)
	listening := ""
	if len(state.Addresses) > 0 {
		listening = ", listening on " + strings.Join(state.Addresses, " and ")
	}
	switch code, exited := job.ExitCode(); {
	case exited && state.Processes > 0:
		return fmt.Sprintf("exit %d. What it started is still running as %s%s.", code, job.ID, listening)
	case result.EndedBy != "":
		return endingOf(result)
	case job.WaitsForInput() && job.UnsentLine():
		return fmt.Sprintf("%s is waiting for the rest of the line. Send \\n.", job.ID)
	case job.WaitsForInput():
		return fmt.Sprintf("%s is waiting for input%s. Answer with job_input.", job.ID, listening)
	}
	return fmt.Sprintf("%s is still running after %v%s. Wait with job_output, or end it with job_stop.", job.ID, result.Duration.Round(time.Second), listening)
}

func endingOf(result jobs.Result) string {
	switch result.EndedBy {
	case jobs.Exit:
		return fmt.Sprintf("exit %d.", result.ExitCode)
	case jobs.Signal:
		return fmt.Sprintf("exit %d, from %s.", result.ExitCode, unix.SignalName(result.Signal))
	case jobs.Timeout:
		return "killed at its timeout."
	case jobs.Cancelled:
		return "stopped."
	default:
		return fmt.Sprintf("killed by the %s.", strings.ReplaceAll(string(result.EndedBy), "_", " "))
	}
}

// matchingLinesReply lists the lines of any job's output that match, each after its cursor.
func matchingLinesReply(job *jobs.Job, pattern string, from int64, budget int) (mcpserver.Reply, error) {
	const maxMatches, maxShown = 100, 300
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return mcpserver.Reply{}, fault.New(fault.InvalidArgument, "search is not a regular expression: %w", err).
			Next("Put a backslash before each of ()[]{}*+?|.^$ that stands for itself.")
	}
	var found strings.Builder
	matches := 0
	for cursor, line := range job.Lines(from) {
		at := wanted.FindStringIndex(line)
		if at == nil {
			continue
		}
		if len(line) > maxShown {
			line = fmt.Sprintf("%.*s...", maxShown, line[text.RuneStart(line, max(0, at[0]-maxShown/2)):])
		}
		if matches == maxMatches || matches > 0 && found.Len()+len(line) > outputRoom(budget) {
			return mcpserver.Text(fmt.Sprintf("%s[More lines match. Search on from cursor %d.]", &found, cursor)), nil
		}
		matches++
		fmt.Fprintf(&found, "%d: %s\n", cursor, strings.ToValidUTF8(line, "?"))
	}
	last := "Each line follows its cursor."
	if matches == 0 {
		last = "No line matches."
	}
	if gone := job.Page(jobs.LogHead, 0).Skipped; gone > 0 {
		last += fmt.Sprintf(" %d bytes are gone and were not searched. %s", gone, logLimitAdvice())
	}
	return mcpserver.Text(found.String() + "[" + last + "]"), nil
}
