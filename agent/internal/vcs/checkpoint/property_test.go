package checkpoint

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/proc/jobs"
	"bulkhead/internal/fault"
)

var seeds = flag.Int("seeds", 12, "how many random histories each property test tries")

// chance makes random changes. It has few names and contents, so that they
// collide: one path is by turns a file, a link and a directory.
type chance struct {
	*rand.Rand
	*agent
}

func (c chance) name() string {
	elements := make([]string, 1+c.IntN(3))
	for i := range elements {
		elements[i] = []string{"a", "b", "c d\xff"}[c.IntN(3)]
	}
	return strings.Join(elements, "/")
}

func (c chance) content() string {
	return []string{"", "one\n", "two\n", "six\r\n", "\x00\xe9"}[c.IntN(5)]
}

// meddle changes the workspace as a program does. Many of its tries are
// impossible, and change nothing.
func (c chance) meddle() {
	root, err := os.OpenRoot(c.Dir)
	rootstest.Must(c.t, err)
	defer root.Close()
	for range 1 + c.IntN(4) {
		switch name := c.name(); c.IntN(10) {
		case 0, 1, 2:
			_ = root.MkdirAll(path.Dir(name), 0o755)
			_ = root.WriteFile(name, []byte(c.content()), 0o644)
		case 3:
			_ = root.RemoveAll(name)
		case 4:
			_ = root.Rename(name, c.name())
		case 5:
			_ = root.RemoveAll(name)
			_ = root.Symlink(c.name(), name)
		case 6:
			_ = root.Chmod(name, []fs.FileMode{0o700, 0o755, 0o775}[c.IntN(3)])
		case 7:
			_ = root.MkdirAll(name, 0o750)
		case 8:
			if memory := mapFile(root.OpenFile, name); memory != nil {
				scribble(memory)
				_ = unix.Munmap(memory)
			}
		case 9:
			if link := c.options.StateDir + "/link"; unix.Link(c.Dir+"/"+name, link) == nil {
				if file, err := os.OpenFile(link, os.O_WRONLY|os.O_APPEND|unix.O_NOFOLLOW, 0); err == nil {
					_, _ = file.WriteString(c.content())
					_ = file.Close()
				}
				_ = os.Remove(link)
			}
		}
	}
}

// scribble changes a mapped file, which a file tool may have truncated meanwhile.
func scribble(memory []byte) {
	defer func() { _ = recover() }()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	memory[0]++
}

// useTool calls a file tool, which may well refuse.
func (c chance) useTool() {
	c.call("tool", func(ctx context.Context) {
		switch name := c.name(); c.IntN(6) {
		case 0, 1:
			_, _ = c.files.Write(ctx, name, c.content())
		case 2:
			_, _ = c.files.Append(ctx, name, c.content())
		case 3:
			_, _ = c.files.Move(ctx, name, c.name(), true)
		case 4:
			_, _ = c.files.Delete(ctx, name, true)
			_, _ = c.files.Delete(ctx, c.name(), true)
		case 5:
			_, _ = c.files.MakeDirectories(ctx, name, []string{"a"})
		}
	})
}

func (c chance) runCommand() {
	c.call("shell_exec", func(ctx context.Context) {
		defer Watch(ctx, "meddle")()
		c.meddle()
	})
}

// join gives each path as the steps found it and as they left it, and marks
// those that something else changed between two steps.
func join(steps []map[string]difference) (want, left picture, disturbed map[string]bool) {
	want, left, disturbed = picture{}, picture{}, map[string]bool{}
	for _, step := range steps {
		for name, d := range step {
			if _, earlier := want[name]; !earlier {
				want[name] = d.before
			} else if d.before != left[name] && d.before != want[name] {
				disturbed[name] = true
			}
			left[name] = d.after
		}
	}
	return want, left, disturbed
}

// expect is the promise of undo, stated on pictures of the whole workspace.
func expect(now picture, steps []map[string]difference, only string) (then picture, conflict bool) {
	want, left, disturbed := join(steps)
	then = maps.Clone(now)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(name string) bool {
		return now[name] == want[name] || only != "" && name != only && !strings.HasPrefix(name, only+"/")
	})
	needed := map[string]bool{}
	for _, name := range names {
		for dir := path.Dir(name); dir != "." && want[name] != (node{}); dir = path.Dir(dir) {
			needed[dir] = true
		}
	}
	for _, name := range slices.Backward(names) {
		if needed[name] && !want[name].mode.IsDir() {
			continue
		}
		conflict = conflict || disturbed[name] || now[name] != left[name]
		holds := slices.ContainsFunc(slices.Collect(maps.Keys(then)), func(other string) bool { return path.Dir(other) == name })
		if want[name].mode.IsDir() || !holds {
			if then[name] = want[name]; want[name] == (node{}) {
				delete(then, name)
			}
		}
	}
	for dir := range needed {
		if !then[dir].mode.IsDir() {
			conflict = conflict || now[dir] != (node{}) && now[dir] != left[dir]
			if then[dir] = want[dir]; !want[dir].mode.IsDir() {
				then[dir] = node{mode: fs.ModeDir | 0o755}
			}
		}
	}
	return then, conflict
}

// undoSome restores with random arguments, and holds the result against expect.
func (c chance) undoSome(steps []map[string]difference) (conflict bool) {
	first := max(0, len(steps)-1-c.IntN(6))
	request, only := Request{ID: first + 1, Force: c.IntN(2) == 0, DryRun: c.IntN(8) == 0}, ""
	if names := slices.Sorted(maps.Keys(steps[first])); c.IntN(4) == 0 {
		only = names[c.IntN(len(names))]
		request.Paths = append(request.Paths, c.Top.Join(only))
	}
	now := c.picture()
	want, conflict := expect(now, steps[first:], only)
	report, err := c.Restore(c.t.Context(), request)
	if report == nil {
		c.t.Fatal(err)
	}
	c.t.Logf("restore %d force=%v only=%q: %v\n%s", request.ID, request.Force, only, err, report.Text(1<<20))
	conflict = conflict && !request.Force
	if (len(report.Conflicts) > 0) != conflict || (fault.CodeOf(err) == Conflict) != (conflict && !request.DryRun) {
		c.t.Fatalf("a conflict was expected: %v", conflict)
	}
	if conflict || request.DryRun {
		want = now
	}
	c.wantPicture(want)
	return conflict
}

func TestAnyHistoryIsUndoneToExactlyTheExpectedTree(t *testing.T) {
	t.Parallel() // A test that starts a process may not run beside it, since a fork delays the event of a close.
	bothWays(t, undoAnyHistory)
}

func undoAnyHistory(t *testing.T, options Options) {
	restores, conflicts := 0, 0
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			first := newAgent(t, layout{"a/a": "one\n", "b": "two\n"}, options)
			agents, random, check := []*agent{first, first.twin()}, rand.New(rand.NewPCG(seed, 0)), first.fullScanner()
			var steps []map[string]difference
			for range 60 {
				c := chance{random, agents[random.IntN(2)]}
				if c.IntN(8) == 0 {
					c.settle()
				}
				before := c.picture()
				switch choice := c.IntN(10); {
				case choice < 3:
					c.useTool()
				case choice < 6 || len(steps) == 0:
					c.runCommand()
				case choice < 8:
					c.meddle()
					continue
				case c.undoSome(steps):
					conflicts++
				default:
					restores++
				}
				if changed := differences(before, c.picture()); len(changed) > 0 {
					steps = append(steps, changed)
					t.Logf("step %d: %v", len(steps), changed)
				}
				if got := len(c.summaries()); got != len(steps) {
					t.Fatalf("there are %d checkpoints for %d steps", got, len(steps))
				}
				check(c.agent)
			}
		})
	}
	if restores+conflicts > 100 && min(restores, conflicts) < (restores+conflicts)/20 {
		t.Errorf("%d restores went ahead and %d met a conflict, so one of the two is hardly tested", restores, conflicts)
	}
}

// With no outside edit, each change must start where the last one to its path
// ended, however the calls interleave.
func TestOverlappingStepsFormOneUnbrokenHistory(t *testing.T) {
	for seed := range uint64(*seeds / 4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			first := newAgent(t, layout{"a/a": "one\n", "b": "two\n"}, Options{MaxSteps: 1000, MaxWatches: int(seed % 2)})
			agents, start := []*agent{first, first.twin()}, first.picture()
			endJob := first.job("a long job")
			// A program that writes to a file tool's path during the call races
			// with the tool itself, so only scans run beside the tools.
			var writers sync.RWMutex
			var workers sync.WaitGroup
			for i := range uint64(4) {
				c := chance{rand.New(rand.NewPCG(seed, i)), agents[i%2]}
				workers.Go(func() {
					for range 20 {
						if c.IntN(2) == 0 {
							writers.RLock()
							c.useTool()
							writers.RUnlock()
							continue
						}
						c.call("shell_exec", func(ctx context.Context) {
							defer Watch(ctx, "meddle")()
							writers.Lock()
							defer writers.Unlock()
							c.meddle()
						})
					}
				})
			}
			workers.Wait()
			omits(t, endJob(), "cannot be undone")

			ids, err := first.store.ids()
			rootstest.Must(t, err)
			last := tree{}
			for _, id := range ids {
				_, changes, err := first.readStep(id)
				rootstest.Must(t, err)
				for _, c := range changes {
					if was, seen := last[c.path]; seen && !was.same(c.before) {
						t.Errorf("step %d finds %q as %+v, and it was left as %+v", id, c.path, c.before, was)
					}
					last[c.path] = c.after
				}
			}
			first.undo(Request{ID: 1, Force: true})
			first.wantPicture(start)
		})
	}
}

// A program writes without a pause while its command crosses every boundary: it
// is left running, other commands start and end, and its agent is killed.
func TestAWriterThatNeverPausesIsUndoneAcrossEveryBoundary(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var orphaned atomic.Bool
			content := layout{"a/a": "one\n", "b": "two\n"}
			for i := range 200 {
				content[fmt.Sprint("many/", i)] = fmt.Sprint(i)
			}
			owner := newAgent(t, content, Options{MaxSteps: 1000, MaxWatches: int(seed / 2 % 2), AnyAbandoned: orphaned.Load})
			other, start, random := owner.twin(), owner.picture(), rand.New(rand.NewPCG(seed, 0))

			var listener jobs.Listener
			owner.call("shell_exec", func(ctx context.Context) {
				listener = owner.Observe(ctx, jobs.Start{Job: &jobs.Job{Line: "write"}, Background: seed%3 == 0})
			})
			var stop atomic.Bool
			var writer sync.WaitGroup
			writer.Go(func() {
				c := chance{rand.New(rand.NewPCG(seed, 1)), other}
				for i := 0; i == 0 || !stop.Load(); i++ {
					c.meddle()
					_ = os.Remove(fmt.Sprint(owner.Dir, "/many/", i)) // They run out.
					_ = os.WriteFile(fmt.Sprint(owner.Dir, "/new-", i%100), []byte("new"), 0o644)
				}
			})
			overlap := func() {
				for range 1 + random.IntN(3) {
					other.call("shell_exec", func(ctx context.Context) { Watch(ctx, "true")() })
					other.write(fmt.Sprint("tool-", random.IntN(2)), fmt.Sprint(random.Int()))
					other.summaries()
				}
			}
			overlap()
			listener(jobs.Event{Kind: jobs.Detached})
			overlap()
			killed := seed%2 == 0
			if killed {
				orphaned.Store(true)
				owner.Close()
				listener(jobs.Event{Kind: jobs.Ended}) // With the history closed, this only lets go of the marker.
				overlap()
			}
			stop.Store(true)
			writer.Wait()
			if orphaned.Store(false); !killed {
				listener(jobs.Event{Kind: jobs.Ended})
			}
			other.undo(Request{ID: 1, Force: true})
			other.wantPicture(start)
		})
	}
}
