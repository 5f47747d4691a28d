// Package git runs git operations in the roots, using the git CLI under the
// sandbox and the memory guard. It promises that no argument becomes an option,
// a transport or a path outside the roots, that hidden files are neither shown
// nor staged, that nothing prompts, and that changes to a repository run one at a time.
//
// Where git is not installed, go-git provides status, log and clone. It never
// writes to an existing repository, because it skips hooks, signing and LFS,
// and can leave a repository corrupt when an operation fails.
package git

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/agent/internal/proc/sandbox"
	"bulkhead/internal/fault"
)

// The codes of this package's faults.
const (
	Failed        fault.Code = "GIT_FAILED"
	Missing       fault.Code = "GIT_MISSING"
	NotRepository fault.Code = "NOT_A_REPOSITORY"
	Conflict      fault.Code = "GIT_CONFLICT"
	Refused       fault.Code = "GIT_REFUSED"
)

// The settings and operations that this package's messages refer to.
const (
	ShellSetting     fault.Term = "the shell on"
	StageFiles       fault.Term = "an add"
	ShowDiff         fault.Term = "a diff"
	CreateBranch     fault.Term = "a checkout"
	SwitchToExisting fault.Term = "a checkout that creates nothing"
)

// These bound one run of git. A write gets longer, since it may wait for a network or a hook.
const (
	readTimeout  = time.Minute
	writeTimeout = 10 * time.Minute
)

// maxReaders is how many reads of one repository may run at once. It is the
// size of the repository's semaphore: a read takes one unit, and a write takes all.
const maxReaders = 16

// Client runs git in the roots.
type Client struct {
	roots  *roots.Set
	runner *jobs.Runner
	shell  bool

	sandbox        *sandbox.Sandbox
	keyringAllowed atomic.Bool

	mu     sync.Mutex
	states map[string]*repoState // keyed by common git directory
}

// repoState is shared by all worktrees of one repository.
type repoState struct {
	lock        *semaphore.Weighted
	safeConfigs sync.Map // digests of config files that are known to name no program
}

// New returns a client. box must let commands write to LinkedDirs. If shell is
// set, git may run the programs that a repository names, such as hooks.
func New(set *roots.Set, runner *jobs.Runner, box *sandbox.Sandbox, shell bool) *Client {
	return &Client{roots: set, runner: runner, sandbox: box, shell: shell, states: map[string]*repoState{}}
}

// Call holds the parameters that every operation takes.
type Call struct {
	Dir      string      // a directory in the repository; empty means the first root
	Planning bool        // if set, git runs no program that the repository names
	Budget   int         // the most output to return, in bytes
	Names    fault.Names // for the terms in notices and in advice after git's own message
}

// Output holds what git printed, with notices such as that some of it was cut.
type Output struct {
	Text    string
	Notices []string
}

func (c *Client) stateOf(commonDir string) *repoState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.states[commonDir] == nil {
		c.states[commonDir] = &repoState{lock: semaphore.NewWeighted(maxReaders)}
	}
	return c.states[commonDir]
}

func needsGit(what string) error {
	return fault.New(Missing, "%s needs git, which this container lacks", what).Next("Ask the user to install git; only status, a plain log and clone work without it.")
}

// access says whether an operation may change the repository.
type access bool

const (
	reading access = false
	writing access = true
)

// inRepository runs an operation in the call's repository, holding its lock.
func (c *Client) inRepository(ctx context.Context, call Call, how access, operate func(*session) (string, error)) (Output, error) {
	repo, err := locate(c.roots, call.Dir)
	if err != nil {
		return Output{}, err
	}
	weight := int64(1)
	if how == writing {
		weight = maxReaders
	}
	state := c.stateOf(repo.commonDir)
	if err := state.lock.Acquire(ctx, weight); err != nil {
		return Output{}, err
	}
	defer state.lock.Release(weight)

	s := c.newSession(ctx, call, how, repo)
	if s.restricted && s.installed() {
		if err := s.restrict(state); err != nil {
			return Output{}, err
		}
	}
	text, err := operate(s)
	return Output{Text: text, Notices: s.notices}, err
}
