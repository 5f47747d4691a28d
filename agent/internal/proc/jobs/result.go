package jobs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// EndReason is what ended a command.
type EndReason string

// The values of Result.EndedBy.
const (
	Exit         EndReason = "exit"
	Signal       EndReason = "signal" // one that the agent did not send
	Timeout      EndReason = "timeout"
	Cancelled    EndReason = "cancelled"
	MemoryGuard  EndReason = "memory_guard"
	OOMKiller    EndReason = "oom_killer"
	ProcessLimit EndReason = "process_limit"
)

// Result is how a command went.
type Result struct {
	Stdout, Stderr Excerpt
	// ExitCode is 128 plus Signal if a signal ended the first process, as in a
	// shell. It is -1 if it is not known.
	ExitCode int
	Signal   syscall.Signal
	// EndedBy is empty while the first process runs.
	EndedBy  EndReason
	Duration time.Duration
	// Peak is the most memory that the processes held, in bytes.
	Peak int64
	// Paused is for how long the guard had some of them paused.
	Paused   time.Duration
	Confined bool
	Advice   string
	// Notices come from the observers.
	Notices []string

	// Job holds a script's whole log. Call its List to keep it.
	Job *Job
	// Leftover names the processes that outlived the command, and are now its job.
	Leftover []string
}

// ShellCode is the exit code for a process that stands in for the command. A command that the
// guard stopped counts as killed, whatever code its first process exited with.
func (r Result) ShellCode() int {
	if r.EndedBy == MemoryGuard || r.ExitCode < 0 {
		return 128 + int(syscall.SIGKILL)
	}
	return r.ExitCode
}

// resultOf describes what has run so far, and takes the job from under the guard.
func (j *Job) resultOf(exit leaderExit) Result {
	result := Result{ExitCode: exit.code(), EndedBy: Exit, Duration: time.Since(j.Started), Peak: exit.peak, Confined: j.confined, Job: j}
	result.Stdout, result.Stderr = j.streams.collect(j.logWriter(), isClosed(j.empty))
	if exit.known && exit.status.Signaled() {
		result.Signal, result.EndedBy = exit.status.Signal(), Signal
	}
	reason := j.endReason()
	if reason != "" {
		result.EndedBy = reason
	}
	advice := []string{j.finishGuard(&result, reason), j.Explain(j.errorOutput(result))}
	if reason == ProcessLimit {
		advice = append(advice, fmt.Sprintf("It was ended for having more than %d processes at once. Look for a loop or a recursion that forks, or run fewer in parallel.", j.runner.MaxProcesses()))
	}
	if isClosed(j.unkillable) {
		advice = append(advice, "A process survived SIGKILL: it is stuck in the kernel, or belongs to another user.")
	}
	result.Advice = strings.Join(slices.DeleteFunc(advice, func(s string) bool { return s == "" }), " ")
	return result
}

// notExecutable is a shell's exit code for a file that may not be run, which is never the sandbox's doing.
const notExecutable = 126

// errorOutput is the output in which a denial by the sandbox could show. The
// output of a successful `grep "Permission denied"` is not included. An
// interactive job's reader asks ExplainText instead.
func (j *Job) errorOutput(result Result) string {
	if result.ExitCode == notExecutable || j.Interactive() {
		return ""
	}
	if result.ExitCode > 0 || strings.Contains(j.Line, "2>&1") {
		return result.Stdout.String() + "\n" + result.Stderr.String()
	}
	return result.Stderr.String()
}

// Explain returns advice if the sandbox, or the lack of a secret variable, seems
// to have caused an error in some of the job's output, or "".
func (j *Job) Explain(output string) string {
	var denial string
	if j.confined {
		denial = j.sandbox().Explain(output)
	}
	opts := j.runner.opts
	return strings.TrimSpace(denial + " " + opts.Variables.Explain(opts.Names, j.Line+"\n"+output))
}

// ExplainText is Explain for an interactive job, whose errors are mixed with its
// other output. Success rules a denial out only for a single command, since
// `| tail` or a later command hides an exit code.
func (j *Job) ExplainText(text string) string {
	code, exited := j.ExitCode()
	canHideFailure := strings.ContainsAny(strings.TrimSpace(j.Line), "|;\n") && !strings.Contains(strings.ToLower(j.Line), "denied")
	if exited && (code == notExecutable || code == 0 && !canHideFailure) {
		return ""
	}
	return j.Explain(text)
}

// peakOf gives the largest resident size among the processes that were waited
// for. A child starts with its parent's peak, so a figure below the agent's own
// says nothing. The number of pages that were touched stands in for it then.
func peakOf(usage *syscall.Rusage) int64 {
	var own syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &own) == nil && usage.Maxrss <= own.Maxrss {
		return min(usage.Maxrss<<10, (usage.Minflt+usage.Majflt)*int64(os.Getpagesize()))
	}
	return usage.Maxrss << 10
}
