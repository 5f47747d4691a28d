package checkpoint

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots/rootstest"
)

// indexed describes each entry of the index after a scan.
func (a *agent) indexed() map[string]string {
	rootstest.Must(a.t, a.refresh(a.t.Context()).err)
	entries := map[string]string{}
	for name, e := range a.index.entries.all {
		entries[name] = fmt.Sprintf("%o %v %.8s", e.mode, e.skipReason, e.hash)
	}
	return entries
}

// fullScanner returns a check that an agent's index is what a first snapshot would give.
func (a *agent) fullScanner() (check func(*agent)) {
	other := agentIn(a.t, a.Workspace, Options{StateDir: a.t.TempDir(), MaxWatches: 1})
	return func(checked *agent) {
		a.t.Helper()
		rootstest.Must(a.t, os.RemoveAll(other.index.path))
		if got, want := checked.indexed(), other.indexed(); !maps.Equal(got, want) {
			a.t.Fatalf("the index holds\n%q, and a full scan finds\n%q", got, want)
		}
	}
}

// mapFile maps a file for writing and closes it. It returns nil if that is impossible.
func mapFile(open func(string, int, os.FileMode) (*os.File, error), name string) []byte {
	file, err := open(name, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	memory, _ := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return memory
}

// This adds what the model of undo leaves out: hard links that stay, and ignore rules.
func TestTheWatcherFindsWhatAFullScanFinds(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			first := newAgent(t, layout{"a/a": "one\n", "b": "two\n", ".git/info/exclude": ""}, Options{})
			agents, random, check := []*agent{first, first.twin()}, rand.New(rand.NewPCG(seed, 0)), first.fullScanner()
			root, err := os.OpenRoot(first.Dir)
			rootstest.Must(t, err)
			defer root.Close()
			first.settle()
			for range 60 {
				c := chance{random, agents[random.IntN(2)]}
				c.call("shell_exec", func(ctx context.Context) {
					if c.IntN(2) == 0 {
						defer Watch(ctx, "meddle")()
					}
					switch rules := []byte([]string{"", "a/\n", "b\n"}[c.IntN(3)]); c.IntN(16) {
					case 0:
						_ = root.WriteFile(path.Dir(c.name())+"/.gitignore", rules, 0o644)
					case 1:
						_ = root.WriteFile(".git/info/exclude", rules, 0o644)
						time.Sleep(25 * time.Millisecond) // A rule that is too new to trust has every scan list the tree.
					case 2, 3, 4:
						c.useTool()
					default:
						_ = root.Link(c.name(), c.name())
						_ = root.Link(c.name(), c.name())
						c.meddle()
					}
				})
				check(c.agent)
				if c.tracker.watcher == nil {
					t.Fatal("the watcher was given up")
				}
			}
		})
	}
}

func TestAChangeIsFoundHoweverItIsMade(t *testing.T) {
	for name, test := range map[string]struct{ before, command string }{
		"through a hard link in the tree":     {"ln a/b/file other/link", "echo x >> other/link"},
		"through a hard link outside":         {"ln a/b/file $out/link", "echo x >> $out/link"},
		"through a link in an ignored folder": {"ln a/b/file build/deep/link", "echo x >> build/deep/link"},
		"through a link that is gone":         {"", "ln a/b/file $out/link; echo x >> $out/link; rm $out/link"},
		"in a folder that was renamed":        {"mv a z", "echo x >> z/b/file; touch z/b/new"},
		"in a folder as it is renamed":        {"", "mv a z; echo x >> z/b/file"},
		"in a folder that was away":           {"", "mv a $out/a; echo x >> $out/a/b/file; touch $out/a/b/new; mv $out/a a"},
		"in a folder that came from outside":  {"mkdir -p $out/n/e; touch $out/n/e/w; mv $out/n n", "echo x >> n/e/w"},
		"in new folders, at once":             {"", "mkdir -p n/e/w; echo x > n/e/w/file"},
		"in a folder that was made again":     {"rm -r a; mkdir -p a/b; echo old > a/b/file", "echo x >> a/b/file"},
		"in a folder that is ignored no more": {": > .gitignore", "echo x > build/deep/new"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, options Options) {
				a := newAgent(t, layout{"a/b/file": "old", "other/file": "x", ".gitignore": "build/\n", "build/deep/": ""}, options)
				out := "out=" + t.TempDir() + "; "
				a.settle()
				a.sh(out + test.before)
				a.settle()
				before := a.picture()
				says(t, a.command(out+test.command), "Changed")
				a.undo(Request{})
				a.wantPicture(before)
			})
		})
	}
}

// A second write to a mapped page changes not even the file's times.
func TestEachWriteThroughALastingMapIsAStep(t *testing.T) {
	bothWays(t, func(t *testing.T, options Options) {
		a := newAgent(t, layout{"deep/db": "0"}, options)
		memory := mapFile(os.OpenFile, a.Dir+"/deep/db")
		for _, digit := range []byte("123") {
			a.settle()
			a.call("shell_exec", func(ctx context.Context) {
				defer Watch(ctx, "write")()
				if memory[0] = digit; digit == '3' {
					rootstest.Must(t, unix.Munmap(memory))
				}
			})
		}
		a.wantSteps("write (modified deep/db)", "write (modified deep/db)", "write (modified deep/db)")
		a.undo(Request{ID: 2})
		a.wantLayout(layout{"deep/": "", "deep/db": "1"})
	})
}

func TestAScanVisitsOnlyWhatChanged(t *testing.T) {
	a := newAgent(t, layout{"a/changed": "", "a/beside": "", "b/apart": ""}, Options{})
	a.settle()
	says(t, a.command("echo x > a/changed"), "1 modified")
	for _, name := range []string{"a/beside", "b", "b/apart"} {
		if a.index.entries.get(a.Dir+"/"+name).seenInScan > 1 {
			t.Errorf("%s was visited", name)
		}
	}
}

func TestNothingIsMissedWhenTheEventsOverflow(t *testing.T) {
	setting, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	rootstest.Must(t, err)
	events, err := strconv.Atoi(strings.TrimSpace(string(setting)))
	if rootstest.Must(t, err); events > 1<<17 {
		t.Skip("the queue is too long to fill")
	}
	a := newAgent(t, layout{"one": "", "two": "", "deep/file": "old", "deep/quiet": "old"}, Options{})
	before := a.picture()
	a.settle()
	a.command(fmt.Sprintf("for i in $(seq %d); do echo >> one; echo >> two; done; echo new > deep/file; mkdir deep/new", events/2))
	says(t, a.command("touch deep/new/file; echo new > deep/quiet"), "1 created, 1 modified")
	a.undo(Request{ID: 1})
	a.wantPicture(before)
}

func TestATreeThatOutgrowsTheWatchesIsScanned(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{MaxWatches: 10})
	a.command("mkdir many; cd many; seq 20 | xargs touch")
	says(t, a.command("for f in many/*; do echo x > $f; done"), "20 modified")
	if a.tracker.watcher != nil {
		t.Error("the watches were not given back")
	}
}

func TestFilesThatComeAndGoDoNotUseUpTheWatches(t *testing.T) {
	a := newAgent(t, layout{"a": "0", "b": "0"}, Options{MaxWatches: 5})
	for n := range 8 {
		says(t, a.command(fmt.Sprintf("echo 1%d | tee new b; mv new a", n)), "(2 modified)")
	}
	if a.settle(); a.tracker.watcher == nil {
		t.Error("the watcher was given up")
	}
}

func TestTheFilesOfANewMountAreFound(t *testing.T) {
	// The watcher trusts the first of these and not the second.
	for _, kind := range []string{"tmpfs", "ramfs"} {
		t.Run(kind, func(t *testing.T) {
			a := newAgent(t, layout{"deep/mount/": ""}, Options{})
			a.settle()
			if err := unix.Mount("none", a.Dir+"/deep/mount", kind, 0, ""); err != nil {
				t.Skipf("mounting needs root (%v)", err)
			}
			defer func() { rootstest.Must(t, unix.Unmount(a.Dir+"/deep/mount", unix.MNT_DETACH)) }()
			a.sh("mkdir deep/mount/sub; echo old > deep/mount/sub/file")
			says(t, a.command("echo new > deep/mount/sub/file"), "1 modified")
			if got := a.tracker.next.has(a.Dir+"/deep/mount", relistAll); got != (kind == "ramfs") {
				t.Errorf("the mount is scanned each time: %v", got)
			}
		})
	}
}
