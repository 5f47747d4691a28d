package jobs

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/login"
)

// marker is the variable by which an orphan is traced to its command.
const marker = "BULKHEAD_JOB"

// loginTimeout bounds each run of the user's profile.
const loginTimeout = 10 * time.Second

// environment is what commands inherit.
type environment struct {
	ready   chan struct{} // closed once vars and trouble are final
	vars    []string
	trouble string // why the login environment is missing

	mu    sync.Mutex
	fresh []string
}

// Refresh gives later commands new values, as KEY=value, for variables that go
// stale while a daemon runs, such as SSH_AUTH_SOCK.
func (r *Runner) Refresh(vars []string) {
	r.env.mu.Lock()
	defer r.env.mu.Unlock()
	r.env.fresh = overlay(r.env.fresh, vars...)
}

// Getenv returns a variable as commands see it.
func (r *Runner) Getenv(ctx context.Context, key string) string {
	env, _ := r.environ(ctx)
	return lookup(env, key)
}

// LookPath finds a program as a command would.
func (r *Runner) LookPath(ctx context.Context, program string) (string, error) {
	env, err := r.environ(ctx)
	if err != nil {
		return "", err
	}
	return lookPath(env, program)
}

// LoginTrouble says why commands lack some or all of the login environment, or returns "".
func (r *Runner) LoginTrouble(ctx context.Context) string {
	if _, err := r.environ(ctx); err != nil {
		return ""
	}
	return r.env.trouble
}

func (r *Runner) environ(ctx context.Context) ([]string, error) {
	select {
	case <-r.env.ready:
	case <-ctx.Done():
		return nil, notStarted(ctx.Err())
	}
	r.env.mu.Lock()
	defer r.env.mu.Unlock()
	return overlay(r.env.vars, r.env.fresh...), nil
}

func (r *Runner) findEnvironment() {
	defer close(r.env.ready)
	if !r.opts.Login {
		return
	}
	if r.env.trouble = r.runProfile(); r.env.trouble != "" && r.life.Err() == nil {
		r.opts.Log.Warn("commands may lack the login environment", "cause", r.env.trouble)
	}
	r.opts.Sandbox.ServeToolchains(r.env.vars)
}

func (r *Runner) runProfile() (trouble string) {
	shell := login.Shell()
	if shell == "" {
		shell, _ = shellIn(r.env.vars)
	}
	for _, args := range login.Probes(shell) {
		c := Command{Args: args, Timeout: loginTimeout, Keep: 1 << 20}
		j, err := r.start(r.life, launch{Command: c, env: r.env.vars, line: "the profile of " + shell, urgent: true})
		if err != nil {
			return err.Error()
		}
		result := j.attend(r.life)
		var found bool
		if r.env.vars, found = login.Merge(r.env.vars, result.Stdout.String()); found {
			return trouble // the first try's, since the second skips part of the profile
		}
		trouble = "the profile of " + shell + " exits before it runs a command"
		if result.EndedBy == Timeout {
			trouble = "the profile of " + shell + " takes longer than " + loginTimeout.String()
		}
	}
	return trouble
}

// overlay returns a copy of env with each KEY=value set and each bare KEY unset.
func overlay(env []string, changes ...string) []string {
	env = slices.Clone(env)
	for _, change := range changes {
		key, _, set := strings.Cut(change, "=")
		env = slices.DeleteFunc(env, func(entry string) bool { return hasKey(entry, key) })
		if set {
			env = append(env, change)
		}
	}
	return env
}

func hasKey(entry, key string) bool {
	return len(entry) > len(key) && entry[len(key)] == '=' && entry[:len(key)] == key
}

func lookup(env []string, key string) string {
	if i := slices.IndexFunc(env, func(entry string) bool { return hasKey(entry, key) }); i >= 0 {
		return env[i][len(key)+1:]
	}
	return ""
}

// lookPath differs from exec.LookPath in searching the command's PATH, not the
// agent's. Relative entries are skipped: they would run the workspace's files.
func lookPath(env []string, program string) (string, error) {
	if strings.Contains(program, "/") {
		return program, nil
	}
	path := lookup(env, "PATH")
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

// shellIn prefers bash, since that is what models write.
func shellIn(env []string) (string, error) {
	if bash, err := lookPath(env, "bash"); err == nil {
		return bash, nil
	}
	return lookPath(env, "sh")
}
