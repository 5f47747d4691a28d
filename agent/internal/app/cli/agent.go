package cli

import (
	"context"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"bulkhead/agent/internal/app/config"
	"bulkhead/agent/internal/app/proxy"
	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/app/tools"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/watch"
	"bulkhead/agent/internal/observe/audit"
	"bulkhead/agent/internal/observe/dashboard"
	"bulkhead/agent/internal/observe/metrics"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/memguard"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/agent/internal/vcs/checkpoint"
	"bulkhead/agent/internal/vcs/git"
	"bulkhead/agent/internal/vcs/protectwatch"
	"bulkhead/internal/contract"
	"bulkhead/internal/mcpserver"
)

// Entries of the state directory.
const (
	guardRegistry = "guards"   // The memory guards register here to find each other.
	guardNeeds    = "needs-v1" // The guards keep what commands have needed here.
	jobsDir       = "jobs"     // The job runners keep their locks and logs here.
)

func abandonedJobsCheck(dir statedir.Dir) func() bool {
	return func() bool { return jobs.AnyAbandoned(dir.Join(jobsDir)) }
}

// agent holds one instance of each domain package, and the MCP server that is built on them.
type agent struct {
	settings config.Settings
	state    statedir.Dir
	log      *slog.Logger
	mode     *mcpserver.Switch

	roots       *roots.Set
	codingRoots *roots.Set // a view of roots
	strict      strict
	files       *files.Workspace
	audit       *audit.Log
	counters    metrics.Counters
	history     *checkpoint.History // nil with --checkpoints=false
	callers     callerSet
	guard       *memguard.Guard
	sandbox     *sandbox.Sandbox
	runner      *jobs.Runner
	dashboard   *dashboard.Dashboard
	server      *mcpserver.Server
	proxy       *proxy.Proxy // nil unless this is the daemon of a workspace that has an allowlist

	closers []func()
}

// withAgent opens a foreground agent, calls run with it and closes it. The context that run
// gets is cancelled by SIGINT, SIGTERM or SIGHUP.
func withAgent(cmd *cobra.Command, settings config.Settings, mode newModeSwitch, run func(context.Context, *agent) error) error {
	ctx, stop := untilSignalled(cmd)
	defer stop()
	a, err := openForeground(settings, mode)
	if err != nil {
		return err
	}
	defer a.close()
	return run(ctx, a)
}

// settingsForNewAgent fills in the default root. It fails if hostctl keeps settings for this
// workspace and has not yet written them to the config file.
func settingsForNewAgent(settings config.Settings) (config.Settings, error) {
	if err := config.CheckEstablished(contract.ConfigFile, contract.SettingsMark); err != nil {
		return settings, err
	}
	return settings.WithRoots()
}

// openForeground opens an agent that is not the daemon.
func openForeground(settings config.Settings, mode newModeSwitch) (*agent, error) {
	settings, err := settingsForNewAgent(settings)
	if err != nil {
		return nil, err
	}
	dir, err := userStateDir(settings)
	if err != nil {
		return nil, err
	}
	return openAgent(settings, dir, mode(settings, dir))
}

// openAgent opens each part after the parts that it uses, and close closes them in reverse
// order. The history is therefore still open when the runner ends its jobs, and the audit log
// when the guard takes its last action.
func openAgent(settings config.Settings, dir statedir.Dir, mode *mcpserver.Switch) (*agent, error) {
	if os.Getenv("GOMEMLIMIT") == "" {
		keepHeapSmall()
	}
	a := &agent{settings: settings, state: dir, log: logger(settings.LogLevel), mode: mode}
	for _, open := range []func() error{dir.Prepare, a.openFiles, a.openCodingRoots, a.openAuditAndHistory, a.openGuard, a.openRunner, a.openServer} {
		if err := open(); err != nil {
			a.close()
			return nil, err
		}
	}
	return a, nil
}

func (a *agent) onClose(closer func()) { a.closers = append(a.closers, closer) }

func (a *agent) close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}

func (a *agent) openFiles() (err error) {
	s := a.settings
	a.roots, a.strict, err = openRoots(s, a.state)
	if err != nil {
		return err
	}
	a.onClose(func() { _ = a.roots.Close() }) // Closing a directory loses no data.

	a.files = files.New(a.roots, files.Options{MaxFileSize: int64(s.MaxFileSize), RecursiveDelete: s.RecursiveDelete, StateDir: string(a.state)})
	for _, rescue := range a.files.Rescues() {
		a.log.Warn("a write in place was interrupted; check the file, then delete the copy's directory", "file", rescue.Path, "old_content", rescue.Copy)
	}
	return nil
}

func (a *agent) openAuditAndHistory() error {
	s := a.settings
	a.audit = audit.New(audit.Options{Dir: string(a.state), Workspace: a.roots.Dirs()[0], Token: s.Token, Mask: a.strict.Mask, Log: a.log})
	a.onClose(a.audit.Close)
	if !s.Checkpoints {
		return nil
	}
	meter, err := resources.Open(resources.SystemRoot)
	if err != nil {
		return err
	}
	defer meter.Close()
	// The kernel's memory for watches counts toward the container's limit, and the guard takes it for cache.
	maxWatches := int(meter.Memory().Limit / 16 / watch.KernelBytes)
	a.history = checkpoint.New(a.roots, a.files, checkpoint.Options{
		StateDir: string(a.state), MaxFileSize: int64(s.MaxFileSize), MaxWatches: maxWatches, Log: a.log,
		GitDirs: git.LinkedDirs(a.roots), AnyAbandoned: abandonedJobsCheck(a.state), Masker: a.strict.masker, Names: tools.Names(),
		RunGit: func(ctx context.Context, run checkpoint.GitCommand) error {
			return git.New(a.roots, a.runner, a.sandbox, false).RunPlumbing(ctx, run) // The runner is opened later.
		},
	})
	a.onClose(a.history.Close)
	if s.Shell && !s.ReadOnly {
		a.history.Warm()
	}
	return nil
}

func (a *agent) openGuard() error {
	g, closeGuard, err := newGuard(a.settings, a.state, a.recordGuardAction)
	if err != nil {
		return err
	}
	a.guard = g
	a.onClose(closeGuard)
	return nil
}

// newGuard creates the memory guard, for an agent or for `bulkhead run`. The state directory may be empty.
func newGuard(settings config.Settings, dir statedir.Dir, observe func(memguard.Event)) (_ *memguard.Guard, closeGuard func(), _ error) {
	meter, err := resources.Open(resources.SystemRoot)
	if err != nil {
		return nil, nil, err
	}
	options := memguard.Options{Meter: meter, Budget: int64(settings.MemoryBudget), Pace: settings.Pace, Observe: observe, Names: tools.Names()}
	if dir != "" {
		options.Registry, options.Needs = dir.Join(guardRegistry), memguard.Needs(dir.Join(guardNeeds))
	}
	g := memguard.New(options)
	return g, func() { g.Close(); meter.Close() }, nil
}

func (a *agent) openRunner() (err error) {
	s := a.settings
	for _, dir := range s.Writable {
		if _, err := os.Stat(dir); err != nil {
			a.log.Warn("--writable takes effect once the directory exists; create it", "directory", dir)
		}
	}
	for _, path := range s.Readable {
		if _, err := os.Stat(path); err != nil {
			a.log.Warn("--readable takes effect once the path exists", "path", path)
		}
	}
	linked := git.LinkedDirs(a.roots)
	a.sandbox = sandbox.New(sandbox.Policy{
		Mode: s.Sandbox, Roots: a.roots.Dirs(), Writable: slices.Concat(s.Writable, linked), State: string(a.state),
		Secrets: a.strict.stores, Names: tools.Names(),
	})
	a.runner, err = jobs.New(jobs.Options{
		Sandbox: a.sandbox, Guard: a.guard, Dir: a.state.Join(jobsDir), Log: a.log,
		Subreaper: true, Login: s.Shell, PidsLimit: a.guard.Meter().ProcessLimit(),
		SavedEnv: a.state.Join(savedEnvFile), AdjustEnv: func(env []string) []string { return git.TrustRoots(a.roots, env) },
		Variables: a.strict.variables, Masker: a.strict.masker, Names: tools.Names(),
	})
	if err != nil {
		return err
	}
	a.onClose(a.runner.Close)
	a.runner.Observe(protectwatch.Observer(a.roots, linked))
	a.runner.Observe(a.recordCommand)
	if a.history != nil {
		a.runner.Observe(a.history.Observe)
	}
	return nil
}

// openServer creates the MCP server and the dashboard, whose buttons call the server's tools.
func (a *agent) openServer() error {
	options, err := a.serverOptions()
	if err != nil {
		return err
	}
	a.server = mcpserver.New(options)
	a.dashboard = dashboard.New(dashboard.Options{
		Log: a.audit, Guard: a.guard, Sandbox: a.sandbox, Runner: a.runner, History: a.history,
		Roots: a.roots, Shell: a.settings.Shell, ReadOnly: a.settings.ReadOnly, Names: tools.Names(),
		Mode: func() string { return string(a.mode.Mode()) },
		Call: a.callFromDashboard, Admit: a.admitToDashboard,
	})
	a.onClose(a.dashboard.Close)
	a.runner.Observe(a.dashboard.Observe)
	return nil
}
