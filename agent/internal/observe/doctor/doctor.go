// Package doctor tries each of the agent's protections, and says which hold.
//
// A protection counts only if it has just been seen to work on a real command.
// The probes touch no files or processes but their own.
package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/internal/fault"
)

// probeTimeout is generous: a probe normally takes milliseconds.
const probeTimeout = 30 * time.Second

// Agent holds the parts of an agent whose protections are checked.
type Agent struct {
	Roots   *roots.Set
	Sandbox *sandbox.Sandbox
	Runner  *jobs.Runner
	Guard   *memguard.Guard
	State   string
	Shell   bool
	// FindSecrets reads the hidden files for their masks. It is called only in strict mode.
	FindSecrets func(context.Context)
	Names       fault.Names // for the settings that the advice refers to
}

// Report holds the result of every check. Its JSON form is shown to users.
type Report struct {
	Version     int      `json:"version"` // of this format
	CommandsRun bool     `json:"commandsRun"`
	Checks      []Check  `json:"checks"`
	Writable    []string `json:"writable,omitempty"` // set only where the sandbox holds
	Limits      []string `json:"limits"`
}

// Check is the result of one probe.
type Check struct {
	Name   string `json:"name"`
	Holds  bool   `json:"holds"`
	Detail string `json:"detail"` // what was seen and, if it does not hold, what to do
}

// probe tries one protection. Its function returns the Holds and Detail of a Check.
type probe struct {
	name string
	try  func(context.Context) (bool, string)
}

// Run runs every probe.
func Run(ctx context.Context, a Agent) Report {
	report := Report{Version: 1, Limits: []string{
		"A command can read hidden files and change protected ones inside a root; its result warns of a change.",
		"A command can read what this user can, signal this user's processes, and use the network and any socket.",
		"sudo does not work in the sandbox.",
	}}
	if a.Sandbox.Strict() {
		report.Limits[1] = "A command can read what this user can, but for the usual stores of secrets, and can use the network. Masks do not catch a value that was encoded."
	}
	probes := []probe{{"file tools", a.fileTools}}
	if _, err := a.sh(ctx, "exit"); err != nil {
		probes = append(probes, probe{"sandbox", func(context.Context) (bool, string) { return false, a.Names.Sprintf("No command can run: %v", err) }})
	} else {
		report.CommandsRun, report.Writable = true, a.Sandbox.Status().Writable
		probes = append(probes,
			probe{"sandbox", a.confinement}, probe{"writable roots", a.writableRoots}, probe{"truncation", a.truncation},
			probe{"private state", a.privateState}, probe{"private memory", a.privateMemory},
			probe{"no strays", a.orphansTracked}, probe{"kill order", a.killOrder})
		if a.Sandbox.Strict() {
			probes = append(probes, a.strictProbes()...)
		}
		if a.Shell {
			probes = append(probes, probe{"login environment", a.loginEnvironment})
		}
	}
	for _, p := range probes {
		holds, detail := p.try(ctx)
		report.Checks = append(report.Checks, Check{p.name, holds, detail})
	}
	report.Checks = append(report.Checks, NoDockerSocket(ctx, a.Runner, a.Sandbox))
	for _, check := range a.Guard.Checks() {
		report.Checks = append(report.Checks, Check(check))
	}
	return report
}

// sh runs a script as any command would run, with args as $1 and so on.
func (a Agent) sh(ctx context.Context, script string, args ...string) (jobs.Result, error) {
	return a.Runner.Run(ctx, jobs.Command{Args: append([]string{"sh", "-c", script, "sh"}, args...), Dir: "/", Timeout: probeTimeout, Env: []string{"LC_ALL=C"}})
}

// succeeds reports whether a script ran and exited with 0.
func (a Agent) succeeds(ctx context.Context, script string, args ...string) bool {
	result, err := a.sh(ctx, script, args...)
	return err == nil && result.ExitCode == 0
}

// denied reports whether a script ran and was refused a file.
func (a Agent) denied(ctx context.Context, script string, args ...string) bool {
	result, err := a.sh(ctx, script, args...)
	return err == nil && result.ExitCode != 0 && strings.Contains(result.Stderr.String(), "Permission denied")
}

func (a Agent) fileTools(context.Context) (bool, string) {
	if _, err := a.Roots.Resolve("/"); err == nil {
		return false, a.Names.Sprintf("A root is /, so nothing lies outside. Name the project with %s.", roots.RootSetting)
	}
	return true, fmt.Sprintf("A path outside %q was refused.", a.Roots.Dirs())
}

func (a Agent) orphansTracked(ctx context.Context) (bool, string) {
	result, err := a.sh(ctx, "sleep 30 >/dev/null 2>&1 &")
	if err != nil {
		return false, err.Error()
	}
	orphans := result.Job.Processes()
	result.Job.Stop()
	<-result.Job.Done()
	if len(orphans) == 0 || orphans[0].Parent != os.Getpid() {
		return false, "A process that outlived its command was lost from sight. End such processes yourself."
	}
	if _, err := procfs.System.Reread(orphans[0].ID); err == nil {
		return false, "A process that outlived its command survived being stopped. End such processes yourself."
	}
	return true, fmt.Sprintf("A process that outlived its command became a job, and was ended and reaped. A command may have %d processes.", a.Runner.MaxProcesses())
}

func (a Agent) killOrder(ctx context.Context) (bool, string) {
	// Where ptrace is forbidden, the score is set a moment after the command has started.
	if a.succeeds(ctx, `for try in 1 2; do read -r rank </proc/self/oom_score_adj; [ "$rank" = 1000 ] && exit; sleep 1; done; exit 1`) {
		return true, "A command had oom_score_adj 1000, so the kernel would kill it before the agent or the editor."
	}
	return false, "A command's oom_score_adj could not be set, so the kernel may kill the editor first. Mount /proc writable."
}

func (a Agent) loginEnvironment(ctx context.Context) (bool, string) {
	if trouble := a.Runner.LoginTrouble(ctx); trouble != "" {
		return false, "Commands lack some or all of it, because " + trouble + ". Fix the profile, or set PATH in the image."
	}
	return true, "Commands get the environment of the user's login shell."
}
