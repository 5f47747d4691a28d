// Package checkpoint records what each step changed in the roots, and takes
// steps back.
//
// The history is one line of steps, also when calls overlap or several agents
// share it: every change that is seen belongs to exactly one step. A file tool
// says which paths it touches; around a command, a scan compares the roots with an
// index. Where inotify works, it visits only the paths that have had an event.
// Contents are kept as git objects in the state directory. Git's own state is recorded
// as more paths (see gitTop), and only a restore of that writes to the user's repository.
//
// Recording never fails a call. A restore overwrites nothing that it has not
// saved, and a process may be killed at any point of either.
package checkpoint

import (
	"cmp"
	"context"
	"log/slog"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/secrets"
	"bulkhead/agent/internal/vcs/gitobjects"
	"bulkhead/internal/fault"
)

// The codes of this package's faults.
const (
	Conflict   fault.Code = "CONFLICT"
	Incomplete fault.Code = "RESTORE_INCOMPLETE"
	Unusable   fault.Code = "CHECKPOINTS_UNUSABLE"
)

// The operations that this package's notices suggest.
const (
	ListSteps     fault.Term = "the list of steps"
	RestoreStep   fault.Term = "a restore"
	OnlyThisStep  fault.Term = "no later step"
	SkipConflicts fault.Term = "the choice to skip conflicts"
	WithGit       fault.Term = "the choice to restore git's state"
)

// Options say where a history is kept, and limit it. Only StateDir and MaxFileSize are
// required.
type Options struct {
	// Masker, if set, keeps secrets out of diffs.
	Masker   *secrets.Masker
	StateDir string
	// MaxFileSize is the largest file that a scan stores.
	MaxFileSize int64
	// MaxWatches is how many files and folders inotify may watch. With more than that, or
	// with 0, each scan stats the whole tree.
	MaxWatches int
	// ShowHidden names and shows hidden files, for a person at a terminal.
	ShowHidden bool
	// Names gives the names of the operations that notices suggest.
	Names fault.Names
	// GitDirs are the git directories that the roots keep outside themselves.
	GitDirs []string
	// RunGit runs git with no program that the repository names. A restore of git's state needs it.
	RunGit func(context.Context, GitCommand) error
	// AnyAbandoned, if set, reports whether a killed agent has left processes
	// that still run.
	AnyAbandoned func() bool

	Log *slog.Logger
	// MaxSteps is how many of the newest steps are not merged, if they fit in MaxBytes.
	MaxSteps int
	MaxBytes int64
	// MaxWait is how long a call waits for a scan, or for another agent.
	MaxWait time.Duration
	// ShortRun is the longest that a command can run before a person is assumed to have
	// edited files meanwhile.
	ShortRun time.Duration
}

// History is the steps taken in one set of roots. It is safe for concurrent use.
type History struct {
	options Options
	tops    []roots.Path
	files   *files.Workspace
	store   store
	objects *objects
	index   *index
	tracker *tracker

	// txLock guards the steps, the index and the markers. It is also held while a file
	// tool or a restore writes to the roots. scanLock is held for a whole scan, and is
	// taken before txLock.
	txLock, scanLock *lock

	lastWritten int           // the last step that this agent wrote; guarded by txLock
	scans       atomic.Uint64 // how many have begun
	lastScan    scanResult    // guarded by scanLock
	idleScans   int           // how many scans began with no command running; guarded by scanLock
	sweeping    atomic.Bool
	diffing     sync.Mutex // one at a time bounds their memory

	// Close cancels life at once, and sweepLife after sweepGrace.
	life, sweepLife context.Context
	stop, stopSweep context.CancelFunc

	mu    sync.Mutex // orders new tasks before Close's wait
	tasks sync.WaitGroup
}

// New returns the history of set, which must be closed. It touches no file.
func New(set *roots.Set, workspace *files.Workspace, options Options) *History {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.MaxSteps = cmp.Or(options.MaxSteps, 200)
	options.MaxBytes = cmp.Or(options.MaxBytes, 1<<30)
	options.MaxWait = cmp.Or(options.MaxWait, 10*time.Second)
	options.ShortRun = cmp.Or(options.ShortRun, 5*time.Second)
	if options.AnyAbandoned == nil {
		options.AnyAbandoned = func() bool { return false }
	}
	s := storeFor(options.StateDir, set.Tops())
	h := &History{
		options: options, tops: set.Tops(), files: workspace, store: s,
		objects: &objects{
			store: s, git: gitobjects.Keeper{Dir: s.join(objectsDir), TempDir: s.join(tempDir)},
			gcCounter: gcCounter{path: s.join(gcCounterFile), unit: max(1, options.MaxBytes/gcUnits)},
		},
		index:    &index{path: s.join(indexFile)},
		tracker:  newTracker(set, options),
		txLock:   newLock(s, txLockFile),
		scanLock: newLock(s, scanLockFile),
	}
	h.sweepLife, h.stopSweep = context.WithCancel(context.Background())
	h.life, h.stop = context.WithCancel(h.sweepLife)
	return h
}

// Warm takes the first snapshot in the background, so that the first command does not
// have to.
func (h *History) Warm() {
	h.background(func() {
		if err := h.refresh(h.life).err; err != nil && h.life.Err() == nil {
			h.options.Log.Warn("the first snapshot failed", "error", err)
		}
	})
}

// Close ends the work in the background. End the commands first, or their last changes
// are left for the next agent to record.
func (h *History) Close() {
	h.mu.Lock()
	h.stop()
	h.mu.Unlock()
	defer h.stopSweep()
	defer time.AfterFunc(sweepGrace, h.stopSweep).Stop()
	h.tasks.Wait()
	h.index.close()
	h.tracker.close()
	h.objects.git.Close()
}

func (h *History) background(task func()) (started bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		return false
	}
	h.tasks.Go(task)
	return true
}

// locate turns a stored path back into one that can be opened.
func (h *History) locate(abs string) (roots.Path, bool) {
	for _, top := range h.tops {
		if rel, ok := roots.Below(top.Abs, abs); ok && rel != "." && path.Clean(abs) == abs {
			p := top.Join(rel)
			return p, !p.InState()
		}
	}
	return roots.Path{}, false
}
