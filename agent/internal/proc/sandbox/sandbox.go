// Package sandbox confines child processes with Landlock, which needs no
// privileges and no namespaces and so holds in a stock container.
//
// A confined process writes only to the roots, temporary directories,
// toolchain caches, a few devices and what the user added. It reads everything
// but the agent's state. A strict sandbox also keeps it from the user's stores of
// secrets, and from the processes and sockets outside. The package reports as enforced only what it has just
// seen the kernel enforce.
package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/secrets"
	"bulkhead/internal/fault"
)

// Unavailable is the code for a command that was refused because the sandbox
// is required and cannot be enforced.
const Unavailable fault.Code = "SANDBOX_UNAVAILABLE"

// The settings and operations that this package's messages refer to.
const (
	ModeSetting      fault.Term = "the sandbox mode"
	WritableSetting  fault.Term = "the writable setting"
	StopJob          fault.Term = "a stop of its job"
	CheckProtections fault.Term = "the checks of the protections"
)

// Mode says what to do where Landlock does not work.
type Mode string

// The modes.
const (
	Auto    Mode = "auto"    // run unconfined, and say so
	Require Mode = "require" // refuse to run
	Off     Mode = "off"     // never confine
)

// Policy holds the user's settings for the sandbox.
type Policy struct {
	Mode     Mode
	Roots    []string
	Writable []string
	State    string // the state directory, which commands may not read
	// Secrets, if set, makes the sandbox strict, and says what commands may not read.
	Secrets *secrets.Stores
	Names   fault.Names // for the terms in a Status and in Explain's advice
}

// Status describes the sandbox that a command would get if it started now.
type Status struct {
	Enforced bool
	Reason   string // why it is not enforced, as a clause
	ABI      int    // the kernel's Landlock version
	Exposed  string // why commands can reach the state directory, if they can
	Writable []string
	// ExposedStores names each store of secrets that a strict sandbox cannot hide, and says why.
	ExposedStores []string
}

// Sandbox starts processes under a policy. It is safe for concurrent use.
type Sandbox struct {
	mu           sync.Mutex
	policy       Policy
	env          environment
	caches       []cache
	createCaches bool     // whether missing caches are created
	tempDirs     []string // the temporary directories that every program may use
	allowed      []string // by Allow
	installEnv   []string // nil until InstallEnv needs it

	plan   *plan
	thread *thread // nil unless status.Enforced
	status Status
}

// New returns a sandbox, which must be closed. Its rules are made when the first command needs them.
func New(policy Policy) *Sandbox {
	return &Sandbox{policy: policy, env: os.Environ(), caches: knownCaches(), tempDirs: []string{"/tmp", "/var/tmp"}}
}

// Allow lets later commands write to more directories, except to the stores of secrets.
func (s *Sandbox) Allow(dirs ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed = append(s.allowed, dirs...)
	s.plan = nil
}

// LocateCaches locates the toolchains' caches by the environment that
// commands will have. Landlock can grant only what exists, so from now on the
// missing caches of installed toolchains are created.
func (s *Sandbox) LocateCaches(env []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.env, s.createCaches, s.plan, s.installEnv = env, true, nil, nil
	if s.Strict() {
		s.policy.Secrets.SetEnv(env)
	}
}

// Status brings the rules up to date, and reports on them.
func (s *Sandbox) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	return s.status
}

// Roots returns the directories that commands work in.
func (s *Sandbox) Roots() []string { return s.policy.Roots }

// Strict reports whether the policy asks for a strict sandbox.
func (s *Sandbox) Strict() bool { return s.policy.Secrets != nil }

// MayConnect reports whether a command could connect to a socket on which a process outside the sandbox listens.
func (s *Sandbox) MayConnect(socket string) bool {
	status := s.Status()
	resolved, err := filepath.EvalSymlinks(socket)
	return err != nil || !s.Strict() || !status.Enforced || status.ABI < SocketABI ||
		slices.ContainsFunc(s.policy.Secrets.Find().Exceptions, func(dir string) bool { return roots.Within(dir, resolved) })
}

// Do calls fork on an operating system thread that is confined, so that the
// processes it starts are confined too. Goroutines that it starts are not. Calls run
// one at a time, and are told whether the thread is in fact confined.
func (s *Sandbox) Do(fork func(confined bool)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	switch {
	case s.status.Enforced:
		s.thread.do(func() { fork(true) })
	case s.policy.Mode == Require:
		return fault.New(Unavailable, "the sandbox is required, but %s", s.status.Reason).
			Next("Run %s, or restart with %s auto to run commands unconfined.", CheckProtections, ModeSetting)
	default:
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		fork(false)
	}
	return nil
}

// Idle tells the sandbox that no command is running. A Landlock rule keeps its
// file's blocks in use even after the file is deleted, so rules that name a
// large file are dropped here. Otherwise deleting it would not free a full disk.
func (s *Sandbox) Idle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.thread != nil && s.thread.plan.namesLargeFile() {
		s.stopThread()
	}
}

// Close ends the confined thread. Processes that it started stay confined.
func (s *Sandbox) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopThread()
}

func (s *Sandbox) stopThread() {
	if s.thread != nil {
		s.thread.close()
	}
	s.thread, s.plan = nil, nil
}

// refresh rebuilds the rules when the files that they name have changed.
// Landlock binds a rule to an inode, so a cache that appeared or a
// ~/.gitconfig that was replaced would otherwise stay out of reach. In strict mode, later commands
// then cannot signal an older job or connect to its Unix socket.
func (s *Sandbox) refresh() {
	if s.policy.Mode == Off {
		s.status = Status{Reason: s.policy.Names.Sprintf("%s is off", ModeSetting)}
		return
	}
	var places secrets.Places
	if s.Strict() {
		places = s.policy.Secrets.Find()
	}
	if s.plan != nil && s.plan.upToDate(places) {
		return
	}
	abi, err := kernelABI()
	if err != nil {
		s.status = Status{ABI: abi, Reason: err.Error()}
		return
	}
	if s.createCaches && s.plan == nil {
		s.env.makeCaches(s.caches)
	}
	p := newPlan(request{
		writable: slices.Concat(s.policy.Roots, s.policy.Writable, s.tempDirs, s.env.tempDirs()),
		caches:   slices.Concat(s.env.caches(s.caches), s.allowed),
		state:    s.policy.State, secrets: places,
	})
	if s.thread != nil && s.thread.plan.grantsTheSame(p) {
		s.plan = p // keeping the thread keeps all commands in one Landlock domain
		s.status.Exposed, s.status.ExposedStores = p.exposed, p.exposedStores
		return
	}
	s.enforce(p, abi)
}

func (s *Sandbox) enforce(p *plan, abi int) {
	s.stopThread()
	s.plan = p
	var err error
	if s.thread, err = confine(s.plan, abi, s.Strict()); err == nil {
		if err = s.thread.verify(s.policy.Roots); err != nil {
			s.thread.close()
			s.thread = nil
		}
	}
	if err != nil {
		s.status = Status{ABI: abi, Reason: err.Error()}
		// Any failure but the mount's may pass, as a lack of descriptors does, so it is tried again.
		if !errors.Is(err, errMount) {
			s.plan = nil
		}
		return
	}
	s.status = Status{Enforced: true, ABI: abi, Exposed: s.plan.exposed, Writable: s.plan.writable, ExposedStores: s.plan.exposedStores}
}
