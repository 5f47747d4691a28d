package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// These rights are denied unless a rule grants them. Listing a directory is always
// allowed: a grant covers a whole subtree, so allowing `ls /` allows every listing.
// Executing a file is not restricted separately, since it needs the right to read.
const (
	readFile  = landlock.AccessFSReadFile
	writeFile = readFile | landlock.AccessFSWriteFile | landlock.AccessFSTruncate
	writeTree = writeFile | landlock.AccessFSRefer |
		landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile |
		landlock.AccessFSMakeDir | landlock.AccessFSMakeReg | landlock.AccessFSMakeSym |
		landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo
	handled = writeTree | landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock

	// connect is needed only for a socket that a process outside the sandbox listens on.
	connect = landlock.AccessFSResolveUnix
)

// The first Landlock versions that can stop each thing.
const (
	TruncationABI = 3 // truncate(2) on a file that may not be written, from Linux 6.2
	ScopeABI      = 6 // signals and abstract Unix sockets, from Linux 6.12
	SocketABI     = 9 // Unix sockets that have a path
)

var errMount = errors.New("Landlock denies granted paths on this mount") //nolint:staticcheck // a proper name

func kernelABI() (int, error) {
	abi, err := landlock.LandlockGetABIVersion()
	switch {
	case errors.Is(err, unix.ENOSYS):
		return 0, errors.New("this kernel or container runtime has no Landlock (ENOSYS)")
	case errors.Is(err, unix.EOPNOTSUPP):
		return 0, errors.New("this kernel was booted with Landlock disabled (see its lsm= parameter)")
	case errors.Is(err, unix.EPERM):
		return 0, errors.New("the container's seccomp profile forbids Landlock (EPERM)")
	case err != nil:
		return 0, fmt.Errorf("the kernel refuses Landlock: %w", err)
	case abi < 2:
		return abi, errors.New("this kernel's Landlock (before Linux 5.19) forbids moving files between directories, which builds need")
	}
	return abi, nil
}

// thread is an operating system thread under Landlock, from which commands are
// forked. go-landlock's high-level calls would confine the whole agent, and
// re-executing the agent to confine a copy costs several times as much as a short command.
//
// Commands that one thread starts share a Landlock domain. So `lsof` or a debugger
// in one of them can inspect another, but no process outside the sandbox.
type thread struct {
	plan *plan
	work chan func()
}

// confine starts a thread that has only the rights in p. A strict one can signal, and
// connect to the sockets of, only the processes that it has started.
func confine(p *plan, abi int, strict bool) (*thread, error) {
	supported := ^uint64(0)
	if abi < TruncationABI {
		supported &^= landlock.AccessFSTruncate
	}
	attr := landlock.RulesetAttr{HandledAccessFS: handled & supported}
	if strict && abi >= ScopeABI {
		attr.Scoped = landlock.ScopeSignal | landlock.ScopeAbstractUnixSocket
	}
	var sockets []string
	if strict && abi >= SocketABI {
		attr.HandledAccessFS |= connect
		sockets = p.secrets.Exceptions
	}
	ruleset, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, fmt.Errorf("the kernel refused a Landlock ruleset: %w", err)
	}
	defer unix.Close(ruleset) //nolint:errcheck // nothing was written
	for _, path := range p.readable {
		err = errors.Join(err, grant(ruleset, path, readFile))
	}
	for _, path := range p.writable {
		err = errors.Join(err, grant(ruleset, path, writeTree&supported))
	}
	for _, path := range sockets {
		err = errors.Join(err, grant(ruleset, path, connect))
	}
	if err != nil {
		return nil, err
	}

	t := &thread{plan: p, work: make(chan func())}
	go t.serve()
	t.do(func() {
		// The thread shares its domain with commands and its memory with the
		// agent, so without PR_SET_DUMPABLE a command could read the token there.
		err = errors.Join(
			unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
			unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
			landlock.LandlockRestrictSelf(ruleset, 0),
		)
	})
	if err != nil {
		t.close()
		return nil, fmt.Errorf("the kernel refused to apply Landlock: %w", err)
	}
	return t, nil
}

// grant adds a rule for path. It skips a path that no longer exists or that this user cannot reach.
func grant(ruleset int, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		return fmt.Errorf("%s could not be granted: %w", path, err)
	}
	if err != nil {
		return nil
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was written
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= writeFile | connect
	}
	err = landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
	if err != nil && !errors.Is(err, unix.EBADFD) { // a pipe or a namespace file, which Landlock does not govern
		return fmt.Errorf("%s could not be granted: %w", path, err)
	}
	return nil
}

// serve runs the functions passed to do. It never unlocks its thread, so the Go
// runtime runs nothing else there, and destroys the thread when serve returns.
func (t *thread) serve() {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// The main thread cannot be destroyed, so it must not be confined.
		// Keep it locked until serve is running on another thread.
		go t.serve()
		t.do(func() {})
		runtime.UnlockOSThread()
		return
	}
	for f := range t.work {
		f()
	}
}

func (t *thread) do(f func()) {
	done := make(chan struct{})
	t.work <- func() { defer close(done); f() }
	<-done
}

func (t *thread) close() { close(t.work) }

// verify checks that a write outside the roots is denied, and that one in each
// root is allowed. Some mounts, such as Docker Desktop's, deny even what was granted.
func (t *thread) verify(roots []string) error {
	var err error
	t.do(func() {
		// A thread may always rename itself, unless Landlock stops it.
		var comm *os.File
		if comm, err = os.OpenFile("/proc/thread-self/comm", os.O_WRONLY, 0); err == nil {
			_ = comm.Close()
		}
	})
	if err == nil && !t.plan.allows("/proc") {
		return errors.New("the kernel accepted the Landlock rules and does not enforce them")
	}
	for _, root := range roots {
		t.do(func() { err = tryWriting(root) })
		if errors.Is(err, unix.EACCES) && tryWriting(root) == nil {
			return fmt.Errorf("%w (%s)", errMount, root)
		}
	}
	return nil
}

// tryWriting creates a file in dir. It tries O_TMPFILE first, so that file watchers see nothing.
func tryWriting(dir string) error {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err == nil {
		return unix.Close(fd)
	}
	f, err := os.CreateTemp(dir, ".bulkhead-probe-")
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}
