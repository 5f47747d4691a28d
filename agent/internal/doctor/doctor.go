// Package doctor tries each of the agent's protections, and says which hold.
//
// A protection holds only if a real command was just seen to meet it. The
// trials touch nothing but files and processes of their own making.
package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"bulkhead/agent/internal/guard"
	"bulkhead/agent/internal/jobs"
	"bulkhead/agent/internal/procs"
	"bulkhead/agent/internal/roots"
	"bulkhead/agent/internal/sandbox"
)

// patience bounds a trial, each of which takes milliseconds.
const patience = 30 * time.Second

// Patient is the parts of an agent that are examined.
type Patient struct {
	Roots   *roots.Set
	Sandbox *sandbox.Sandbox
	Runner  *jobs.Runner
	Guard   *guard.Guard
	State   string
	Shell   bool
}

// Report is what `bulkhead doctor --json` prints.
type Report struct {
	Version     int      `json:"version"` // of this format
	CommandsRun bool     `json:"commandsRun"`
	Checks      []Check  `json:"checks"`
	Writable    []string `json:"writable,omitempty"` // set only where the sandbox holds
	Limits      []string `json:"limits"`
}

// Check is the result of one trial.
type Check struct {
	Name   string `json:"name"`
	Holds  bool   `json:"holds"`
	Detail string `json:"detail"` // what was seen and, if it does not hold, what to do
}

// trial returns whether a protection holds, and the detail.
type trial struct {
	name string
	try  func(context.Context) (bool, string)
}

// Examine runs every trial.
func Examine(ctx context.Context, p Patient) Report {
	report := Report{Version: 1, Limits: []string{
		"A command can read hidden files and change protected ones inside a root; its result warns of a change.",
		"A command can read what this user can, signal this user's processes, and use the network and any socket.",
		"sudo does not work in the sandbox.",
	}}
	trials := []trial{{"file tools", p.fileTools}}
	if _, err := p.sh(ctx, "exit"); err != nil {
		trials = append(trials, trial{"sandbox", func(context.Context) (bool, string) { return false, "No command can run: " + err.Error() }})
	} else {
		report.CommandsRun, report.Writable = true, p.Sandbox.Status().Writable
		trials = append(trials,
			trial{"sandbox", p.confinement}, trial{"writable roots", p.writableRoots}, trial{"truncation", p.truncation},
			trial{"private state", p.privateState}, trial{"private memory", p.privateMemory},
			trial{"no strays", p.noStrays}, trial{"kill order", p.killOrder})
		if p.Shell {
			trials = append(trials, trial{"login environment", p.loginEnvironment})
		}
	}
	for _, t := range append(trials, trial{"no Docker socket", p.noDockerSocket}) {
		holds, detail := t.try(ctx)
		report.Checks = append(report.Checks, Check{t.name, holds, detail})
	}
	for _, check := range p.Guard.Checks() {
		report.Checks = append(report.Checks, Check(check))
	}
	return report
}

// sh runs a script as any command would run, with args as $1 and so on.
func (p Patient) sh(ctx context.Context, script string, args ...string) (jobs.Result, error) {
	return p.Runner.Run(ctx, jobs.Command{Args: append([]string{"sh", "-c", script, "sh"}, args...), Dir: "/", Timeout: patience, Env: []string{"LC_ALL=C"}})
}

// succeeds reports whether a script ran and exited with 0.
func (p Patient) succeeds(ctx context.Context, script string, args ...string) bool {
	result, err := p.sh(ctx, script, args...)
	return err == nil && result.ExitCode == 0
}

// denied reports whether a script ran and was refused a file.
func (p Patient) denied(ctx context.Context, script string, args ...string) bool {
	result, err := p.sh(ctx, script, args...)
	return err == nil && result.ExitCode != 0 && strings.Contains(result.Stderr.String(), "Permission denied")
}

func (p Patient) fileTools(context.Context) (bool, string) {
	if _, err := p.Roots.Resolve("/"); err == nil {
		return false, "A root is /, so nothing lies outside. Name the project with --root."
	}
	return true, fmt.Sprintf("A path outside %q was refused.", p.Roots.Dirs())
}

func (p Patient) noStrays(ctx context.Context) (bool, string) {
	result, err := p.sh(ctx, "sleep 30 >/dev/null 2>&1 &")
	if err != nil {
		return false, err.Error()
	}
	orphans := result.Job.Processes()
	result.Job.Stop()
	<-result.Job.Done()
	if len(orphans) == 0 || orphans[0].Parent != os.Getpid() {
		return false, "A process that outlived its command was lost from sight. End such processes yourself."
	}
	if _, err := procs.System.Reread(orphans[0].ID); err == nil {
		return false, "A process that outlived its command survived being stopped. End such processes yourself."
	}
	return true, fmt.Sprintf("A process that outlived its command became a job, and was ended and reaped. A command may have %d processes.", p.Runner.MaxProcesses())
}

func (p Patient) killOrder(ctx context.Context) (bool, string) {
	// Where it cannot be held at its start, a command gets its rank a moment later.
	if p.succeeds(ctx, `for try in 1 2; do read -r rank </proc/self/oom_score_adj; [ "$rank" = 1000 ] && exit; sleep 1; done; exit 1`) {
		return true, "A command had oom_score_adj 1000, so the kernel would kill it before the agent or the editor."
	}
	return false, "A command's oom_score_adj could not be set, so the kernel may kill the editor first. Mount /proc writable."
}

func (p Patient) loginEnvironment(ctx context.Context) (bool, string) {
	if trouble := p.Runner.LoginTrouble(ctx); trouble != "" {
		return false, "Commands lack some or all of it, because " + trouble + ". Fix the profile, or set PATH in the image."
	}
	return true, "Commands get the environment of the user's login shell."
}
