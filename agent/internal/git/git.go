// Package git does the git tools' work, with the git CLI under the sandbox and
// the guard. It promises that no argument becomes an option, a transport or a
// path outside the roots, that hidden files stay out of what it shows and
// stages, that nothing prompts, and that a change to a repository runs alone.
//
// go-git stands in for status, log and clone where there is no git. It never
// writes to an existing repository: it skips hooks, signing and LFS, and can
// leave a repository corrupt when an operation fails.
package git

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"bulkhead/agent/fault"
	"bulkhead/agent/internal/jobs"
	"bulkhead/agent/internal/roots"
	"bulkhead/agent/internal/sandbox"
)

// The codes of this package's faults.
const (
	Failed        fault.Code = "GIT_FAILED"
	Missing       fault.Code = "GIT_MISSING"
	NotRepository fault.Code = "NOT_A_REPOSITORY"
	Conflict      fault.Code = "GIT_CONFLICT"
	Refused       fault.Code = "GIT_REFUSED"
)

// How long one run of git may take: one that only reads, and one that may wait
// for a network or a hook.
const (
	readTimeout  = time.Minute
	writeTimeout = 10 * time.Minute
)

// maxReaders is the weight of a repository's lock: a reader takes one part of
// it, and a writer all.
const maxReaders = 16

// Client runs git in the roots.
type Client struct {
	roots  *roots.Set
	runner *jobs.Runner
	shell  bool

	sandbox        *sandbox.Sandbox
	keyringAllowed atomic.Bool

	mu        sync.Mutex
	repoState map[string]*repoState // by common git directory
}

// repoState is what the worktrees of one repository have in common.
type repoState struct {
	lock        *semaphore.Weighted
	safeConfigs sync.Map // the digests of config files that name no program
}

// New makes a client. box must let commands write to LinkedDirs. With shell, git
// may run the programs that a repository names.
func New(set *roots.Set, runner *jobs.Runner, box *sandbox.Sandbox, shell bool) *Client {
	return &Client{roots: set, runner: runner, sandbox: box, shell: shell, repoState: map[string]*repoState{}}
}

// Call is what every operation is told.
type Call struct {
	Dir      string // in the repository; empty for the first root
	Planning bool   // no program that the repository names may run
	Budget   int    // bytes of output
}

// Output is git's own text, and what else its reader should know.
type Output struct {
	Text    string
	Notices []string
}

func (c *Client) stateOf(commonDir string) *repoState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.repoState[commonDir] == nil {
		c.repoState[commonDir] = &repoState{lock: semaphore.NewWeighted(maxReaders)}
	}
	return c.repoState[commonDir]
}

func missing(what string) error {
	return fault.New(Missing, "%s needs git, which this container lacks", what).Next("Ask the user to install git; only status, a plain log and clone work without it.")
}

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
	common := c.stateOf(repo.commonDir)
	if err := common.lock.Acquire(ctx, weight); err != nil {
		return Output{}, err
	}
	defer common.lock.Release(weight)

	s := c.newSession(ctx, call, how, repo)
	if s.restricted && s.installed() {
		if err := s.restrict(common); err != nil {
			return Output{}, err
		}
	}
	text, err := operate(s)
	return Output{Text: text, Notices: s.notices}, err
}
