package jobs

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/internal/fault"
)

// jobVariable is the variable by which an orphan is traced to its command.
const jobVariable = "BULKHEAD_JOB"

// noPagerOrEditor keeps a script from opening a program that waits for a person.
// Git's editor succeeds, so that a merge or a rebase goes on with its usual message.
var noPagerOrEditor = []string{
	"PAGER=cat", "GIT_PAGER=cat", "MANPAGER", "GH_PAGER=cat", "AWS_PAGER=", "PSQL_PAGER", "SYSTEMD_PAGER=cat", "BAT_PAGER",
	"EDITOR=false", "VISUAL=false", "GIT_SEQUENCE_EDITOR",
	"GIT_EDITOR=echo 'No editor opens here. Give a message with -m or -F.' >&2; :",
}

// newEnvironment returns what commands inherit. With Options.Login, the user's
// profile runs like any other command, and the sandbox follows what it sets up.
func (r *Runner) newEnvironment() *loginenv.Environment {
	if !r.opts.Login {
		return loginenv.NewEnvironment(loginenv.Options{})
	}
	return loginenv.NewEnvironment(loginenv.Options{
		Run: r.runProfile, Found: r.locateCaches,
		SavedFile: r.opts.SavedEnv, BusyDirs: r.opts.Sandbox.Roots(),
	})
}

func (r *Runner) locateCaches(env []string) {
	r.opts.Sandbox.LocateCaches(env)
	r.installSandbox.LocateCaches(env)
}

// InstallEnv returns the variables, as KEY=value, that a command with MayInstall needs.
func (r *Runner) InstallEnv() []string { return r.installSandbox.InstallEnv() }

func (r *Runner) runProfile(args, env []string, timeout time.Duration) (loginenv.Output, error) {
	result, err := r.run(r.life, Command{Args: args, Timeout: timeout, Keep: 2 << 20, NoPace: true, profile: true}, r.opts.Variables.Filter(env))
	return loginenv.Output{Stdout: result.Stdout.String(), Stderr: result.Stderr.String(), TimedOut: result.EndedBy == Timeout}, err
}

// findEnvironment runs the profile ahead of the first command.
func (r *Runner) findEnvironment() {
	if trouble := r.LoginTrouble(r.life); trouble != "" && r.life.Err() == nil {
		r.opts.Log.Warn("commands may lack the login environment", "cause", trouble)
	}
}

// SetEnv gives later commands new values, as KEY=value, for variables that go
// stale while a daemon runs, such as SSH_AUTH_SOCK.
func (r *Runner) SetEnv(vars []string) { r.env.Override(vars) }

// Getenv returns a variable as commands see it.
func (r *Runner) Getenv(ctx context.Context, key string) string {
	env, _ := r.Environ(ctx)
	return loginenv.Lookup(env, key)
}

// LookPath finds a program as a command would.
func (r *Runner) LookPath(ctx context.Context, program string) (string, error) {
	env, err := r.Environ(ctx)
	if err != nil {
		return "", err
	}
	return lookPath(env, program)
}

// LoginTrouble says why commands lack some or all of the login environment, or returns "".
func (r *Runner) LoginTrouble(ctx context.Context) string {
	_, trouble, _ := r.env.Current(ctx)
	return trouble
}

// Environ returns the environment that a command starts from.
func (r *Runner) Environ(ctx context.Context) ([]string, error) {
	env, _, err := r.env.Current(ctx)
	if err != nil {
		return nil, notStarted(err)
	}
	return r.adjust(env), nil
}

func (r *Runner) adjust(env []string) []string {
	env = r.opts.Variables.Filter(env)
	if r.opts.AdjustEnv != nil {
		env = r.opts.AdjustEnv(env)
	}
	return env
}

// lookPath differs from exec.LookPath in searching the command's PATH, not the
// agent's. Relative entries are skipped: they would run the workspace's files.
func lookPath(env []string, program string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	path := loginenv.Lookup(env, "PATH")
	if path == "" {
		path = "/usr/local/bin:/usr/bin:/bin"
	}
	for _, dir := range filepath.SplitList(path) {
		file := filepath.Join(dir, program)
		if !filepath.IsAbs(file) || unix.Access(file, unix.X_OK) != nil {
			continue
		}
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			return file, nil
		}
	}
	return "", fault.New(NoProgram, "%s is not installed, or not on the PATH", program).Next("Add it to the container's image.")
}

// ShellIn returns the shell that runs a script with the given environment. It
// prefers bash, since that is what models write.
func ShellIn(env []string) (string, error) {
	if bash, err := lookPath(env, "bash"); err == nil {
		return bash, nil
	}
	return lookPath(env, "sh")
}
