// Package loginenv keeps the environment that the user would get in a new terminal.
//
// An agent that a container's entrypoint started has not run the user's
// profile, so it lacks what nvm, pyenv, rustup and the like set up there. It
// also lacks the remoteEnv of devcontainer.json. This package supplies both.
// Running a profile can take a second, so the result is kept until one of the
// files that the profile read has changed.
package loginenv

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
)

// Options say how the login environment is found. Without Run, an Environment
// holds only this process's own variables.
type Options struct {
	Run RunFunc
	// SavedFile is where Save keeps the variables that the profile starts from.
	SavedFile string
	// BusyDirs change all the time, so a change in one is no reason to run the profile again.
	BusyDirs []string
	// Found is called after each run of the profile, with the variables that are
	// safe to choose a sandbox's folders by. Commands can edit files that a profile
	// reads, so these are the first run's, with only PATH and the saved variables kept current.
	Found func(env []string)
}

// Environment is what commands inherit. It is safe for concurrent use.
type Environment struct {
	opts Options

	updating *semaphore.Weighted // guards the fields down to recheck
	latest   profile
	first    []string // what the first run of the profile gave
	inputs   inputs   // nil before the first run
	watcher  *watcher // nil without Options.Run
	recheck  bool     // an input changed during the last run, which may have missed it

	mu        sync.Mutex
	overrides []string
}

// NewEnvironment returns an Environment, which must be closed. The first call of Current runs the profile.
func NewEnvironment(opts Options) *Environment {
	e := &Environment{opts: opts, updating: semaphore.NewWeighted(1), latest: profile{env: os.Environ()}}
	if opts.Run != nil {
		e.watcher = newWatcher()
	}
	return e
}

// Close stops following changes to the profile.
func (e *Environment) Close() {
	_ = e.updating.Acquire(context.Background(), 1) // that context never ends
	defer e.updating.Release(1)
	if e.watcher != nil {
		_ = unix.Close(e.watcher.fd) // nothing was written
		e.watcher = nil
	}
}

// Override sets variables, as KEY=value, whatever the profile says.
func (e *Environment) Override(vars []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.overrides = Overlay(e.overrides, vars...)
}

// Current returns the environment, running the profile first if need be. If the
// profile did not run in full, trouble says why. The only error is that of ctx.
func (e *Environment) Current(ctx context.Context) (env []string, trouble string, err error) {
	if err := e.updating.Acquire(ctx, 1); err != nil {
		return nil, "", err
	}
	defer e.updating.Release(1)
	if e.watcher != nil && e.stale() {
		e.update()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return Overlay(e.latest.env, e.overrides...), e.latest.trouble, nil
}

func (e *Environment) stale() bool {
	if e.inputs == nil || e.recheck {
		return true
	}
	if e.watcher.quiet() {
		return false
	}
	e.watcher.arm(e.inputs) // before looking, so that no change falls between the two
	return e.inputs.changed()
}

func (e *Environment) update() {
	started := time.Now()
	saved := loadSaved(e.opts.SavedFile)
	result := runProfile(e.opts.Run, Overlay(os.Environ(), saved...))
	e.inputs, e.watcher.armed = findInputs(result, e.opts), false
	// A profile that writes to one of its own inputs must not run for every command.
	e.recheck = !e.recheck && e.inputs.changedSince(started)
	e.latest = profile{env: result.env, trouble: result.trouble}
	if e.first == nil {
		e.first = result.env
	}
	e.opts.Found(Overlay(e.first, append(saved, "PATH="+Lookup(result.env, "PATH"))...))
}

// Overlay returns a copy of env with each KEY=value set and each bare KEY unset.
func Overlay(env []string, changes ...string) []string {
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

// Lookup returns the value of a variable in env, or "".
func Lookup(env []string, key string) string {
	if i := slices.IndexFunc(env, func(entry string) bool { return hasKey(entry, key) }); i >= 0 {
		return env[i][len(key)+1:]
	}
	return ""
}

func hasKey(entry, key string) bool {
	return len(entry) > len(key) && entry[len(key)] == '=' && entry[:len(key)] == key
}
