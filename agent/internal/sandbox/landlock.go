package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The rights that are withheld unless granted. Listing a directory is not
// among them: a grant covers a whole subtree, so `ls /` and a hidden listing
// exclude each other. Nor is executing, which needs reading anyway.
const (
	readFile  = landlock.AccessFSReadFile
	writeFile = readFile | landlock.AccessFSWriteFile | landlock.AccessFSTruncate
	writeTree = writeFile | landlock.AccessFSRefer |
		landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile |
		landlock.AccessFSMakeDir | landlock.AccessFSMakeReg | landlock.AccessFSMakeSym |
		landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo
	handled = writeTree | landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock
)

// TruncationABI is the first Landlock version (Linux 6.2) that can stop
// truncate(2) on a file that may not be written.
const TruncationABI = 3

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

// thread is an operating system thread under Landlock. go-landlock's
// high-level calls would confine the whole agent, and confining a re-executed
// copy of it costs several times as much as a short command.
//
// Commands that one thread starts share a Landlock domain. That lets `lsof`
// or a debugger in one of them look at another, and at nothing outside.
type thread struct {
	plan *plan
	work chan func()
}

func confine(p *plan, abi int) (*thread, error) {
	known := ^uint64(0)
	if abi < TruncationABI {
		known &^= landlock.AccessFSTruncate
	}
	ruleset, err := landlock.LandlockCreateRuleset(&landlock.RulesetAttr{HandledAccessFS: handled & known}, 0)
	if err != nil {
		return nil, fmt.Errorf("the kernel refused a Landlock ruleset: %w", err)
	}
	defer unix.Close(ruleset) //nolint:errcheck // nothing was written
	for _, path := range p.readable {
		err = errors.Join(err, grant(ruleset, path, readFile))
	}
	for _, path := range p.writable {
		err = errors.Join(err, grant(ruleset, path, writeTree&known))
	}
	if err != nil {
		return nil, err
	}

	t := &thread{plan: p, work: make(chan func())}
	go t.serve()
	t.do(func() {
		// The thread shares its domain with commands and its memory with the
		// agent, so without the first call a command could read the token there.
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

// grant passes over a path that has gone or that this user cannot reach.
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
		rights &= writeFile
	}
	err = landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: rights, ParentFd: fd}, 0)
	if err != nil && !errors.Is(err, unix.EBADFD) { // a pipe or a namespace file, which Landlock does not govern
		return fmt.Errorf("%s could not be granted: %w", path, err)
	}
	return nil
}

// serve never unlocks its thread, so the runtime destroys the thread when
// serve returns and runs nothing else on it.
func (t *thread) serve() {
	runtime.LockOSThread()
	if unix.Gettid() == unix.Getpid() {
		// The main thread stands for the whole process and cannot be
		// destroyed. Occupy it until another has taken over.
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

// verify sees a write denied, and one allowed in each root. Some shared
// folders, such as Docker Desktop's, deny even what was granted.
func (t *thread) verify(roots []string) error {
	var err error
	t.do(func() {
		// A thread may always rename itself, unless Landlock stops it.
		var name *os.File
		if name, err = os.OpenFile(fmt.Sprintf("/proc/self/task/%d/comm", unix.Gettid()), os.O_WRONLY, 0); err == nil {
			_ = name.Close()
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

// tryWriting prefers a file without a name, which no watcher sees.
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
