// Package shell runs commands in sessions, which remember the directory,
// variables, functions and aliases from one command to the next.
//
// No shell lives between commands. Each command gets a new one from package jobs,
// so it is sandboxed, guarded and undone on its own, and nothing that it does to
// its shell can break the session. A session holds only what its commands have
// changed, and so follows the login environment in everything else.
package shell

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/loginenv"
)

// maxSessions is how many sessions are kept. The one that was used longest ago makes room.
const maxSessions = 64

// Key names a session. The zero Key is the default session.
type Key struct{ Name, Connection string }

// Sessions holds the sessions of one agent. It is safe for concurrent use.
type Sessions struct {
	runner *jobs.Runner
	root   string

	mu       sync.Mutex // It also guards each session.
	sessions []*session // the most recently used last
}

type session struct {
	key   Key
	state state
	// baseline is that of the last command.
	baseline baseline
	// detached are the commands that outlived their calls since the last command started.
	detached []detachedCommand
}

type detachedCommand struct {
	job  *jobs.Job
	file *stateFile
}

// Result is how a command in a session went.
type Result struct {
	jobs.Result
	// NewDir is the session's directory, if the command changed it.
	NewDir string
}

// NewSessions returns an empty set of sessions, each of which will start in root.
func NewSessions(runner *jobs.Runner, root string) *Sessions {
	return &Sessions{runner: runner, root: root}
}

// Run runs an interactive script in a session, which sets its directory and environment.
func (s *Sessions) Run(ctx context.Context, key Key, c jobs.Command) (Result, error) {
	env, err := s.runner.Environ(ctx)
	if err != nil {
		return Result{}, err
	}
	program, err := jobs.ShellIn(env)
	if err != nil {
		return Result{}, err
	}
	// Python would hold its output back until it exits, since that goes to a pipe.
	c.Env, c.MayInstall = append(s.runner.InstallEnv(), "PYTHONUNBUFFERED=1"), true
	if loginenv.Lookup(env, "SHELL") == "" {
		// Installers expect it, as in a terminal. It also saves bash from looking the user up.
		c.Env = append(c.Env, "SHELL="+program)
	}

	s.mu.Lock()
	current := s.find(key)
	current.collectDetached()
	notices := current.leaveMissingDir(s.root)
	c.Dir = current.state.dir
	c = s.runner.Sized(c, env, current.state.variables()...) // The session must not take the guard's variables for the command's own.
	file, err := current.newStateFile(c, slices.Concat(env, c.Env), filepath.Base(program) == "bash")
	s.mu.Unlock()
	if err != nil {
		return Result{}, err
	}

	c.Wrapper, c.File = file.wrapper(), file.File
	ran, err := s.runner.Run(ctx, c)
	result := Result{Result: ran}
	result.Notices = append(notices, result.Notices...)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && ran.EndedBy == "" {
		current.detached = append(current.detached, detachedCommand{ran.Job, file})
		return result, nil
	}
	defer file.Close() //nolint:errcheck // It is only in memory.
	if ran.EndedBy == jobs.Exit {
		if dropped := file.applyTo(current); len(dropped) > 0 {
			result.Notices = append(result.Notices, fmt.Sprintf("The session does not keep %.200s: it has room for %d KiB, and %d KiB in one variable. Use a file.",
				strings.Join(dropped, ", "), maxState>>10, maxVariable>>10))
		}
		if current.state.dir != c.Dir {
			result.NewDir = current.state.dir
		}
	}
	return result, err
}

// find returns a session, which it creates if need be. It needs s.mu.
func (s *Sessions) find(key Key) *session {
	found := &session{key: key, state: state{s.root, map[name]string{}}}
	if i := slices.IndexFunc(s.sessions, func(other *session) bool { return other.key == key }); i >= 0 {
		found = s.sessions[i]
		s.sessions = slices.Delete(s.sessions, i, i+1)
	} else if len(s.sessions) == maxSessions {
		s.sessions[0].collectDetached()
		s.sessions = slices.Delete(s.sessions, 0, 1)
	}
	s.sessions = append(s.sessions, found)
	return found
}

// collectDetached takes in the changes of the detached commands that have exited
// by themselves. The others will never change the session, since a directory
// that changes between two unrelated commands would be a surprise.
func (s *session) collectDetached() {
	for _, command := range s.detached {
		if result, ended := command.job.Result(); !ended || result.EndedBy == jobs.Exit {
			command.file.applyTo(s)
		}
		_ = command.file.Close() // It is only in memory.
	}
	s.detached = nil
}

func (s *session) leaveMissingDir(root string) (notices []string) {
	dir := s.state.dir
	if dir == root || unix.Access(dir+"/.", unix.X_OK) == nil {
		return nil
	}
	s.state.dir = root
	return []string{fmt.Sprintf("The session's directory %q can no longer be entered, so this ran in %q.", dir, root)}
}
