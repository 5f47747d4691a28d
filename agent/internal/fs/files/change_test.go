package files_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/edit"
	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/internal/fault"
)

type fixture struct {
	rootstest.Workspace
	files *files.Workspace
	state string
}

func setUp(t *testing.T, tree rootstest.Tree) fixture {
	t.Helper()
	f := fixture{Workspace: rootstest.New(t, roots.Policy{}, tree), state: t.TempDir()}
	f.files = f.agent(f.Set)
	return f
}

func (f fixture) agent(set *roots.Set) *files.Workspace {
	return files.New(set, files.Options{MaxFileSize: 1 << 20, RecursiveDelete: true, StateDir: f.state})
}

func (f fixture) expect(t *testing.T, want rootstest.Tree) {
	t.Helper()
	if got := rootstest.Read(t, f.Dir); !maps.Equal(got, want) {
		t.Errorf("the workspace holds %q, want %q", got, want)
	}
}

func TestParallelEditsAllLandWhicheverNameOrAgentTheyUse(t *testing.T) {
	var before, after strings.Builder
	for i := range 50 {
		fmt.Fprintf(&before, "old %d;\n", i)
		fmt.Fprintf(&after, "new %d;\n", i)
	}
	f := setUp(t, rootstest.Tree{"plain": before.String(), "soft": "-> plain", "linked": before.String()})
	rootstest.Must(t, os.Link(f.Dir+"/linked", f.Dir+"/hard"))
	agents := []*files.Workspace{f.files, f.agent(f.Set)}
	var calls sync.WaitGroup
	for i := range 50 {
		edits := []edit.Edit{{Old: fmt.Sprintf("old %d;", i), New: fmt.Sprintf("new %d;", i)}}
		for name, agent := range map[string]*files.Workspace{[]string{"plain", "soft"}[i%2]: agents[i/2%2], []string{"linked", "hard"}[i%2]: f.files} {
			calls.Go(func() {
				if _, err := agent.Edit(t.Context(), name, edits, false); err != nil {
					t.Error(err)
				}
			})
		}
	}
	calls.Wait()
	f.expect(t, rootstest.Tree{"plain": after.String(), "soft": "-> plain", "linked": after.String(), "hard": after.String()})
}

// recorder is an Observer that notes which of the paths exist.
type recorder struct {
	notes  []string
	before func()
}

func (d *recorder) note(paths []roots.Path) {
	for _, p := range paths {
		_, err := p.Lstat()
		d.notes = append(d.notes, map[bool]string{true: "+", false: "-"}[err == nil]+p.Rel)
	}
}

func (d *recorder) Before(paths []roots.Path) {
	if d.note(paths); d.before != nil {
		d.before()
	}
}

func (d *recorder) After(paths []roots.Path) { d.note(paths) }

func TestObserverSeesEachChangeBeforeAndAfterAndNoRefusal(t *testing.T) {
	f := setUp(t, rootstest.Tree{"f": "a"})
	d := &recorder{}
	ctx := files.WithObserver(t.Context(), d)
	saw := func(want string) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if got := strings.Join(d.notes, " "); got != want {
				t.Errorf("the observer saw %q (%v), want %q", got, err, want)
			}
			d.notes = nil
		}
	}
	saw("-a -a/b -a/b/c +a +a/b +a/b/c")(f.files.Write(ctx, "a/b/c", ""))
	saw("+f +f")(f.files.Append(ctx, "f", "b"))
	saw("+f +f")(f.files.Edit(ctx, "f", []edit.Edit{{Old: "a"}}, false))
	saw("")(f.files.Edit(ctx, "f", []edit.Edit{{Old: "b"}}, true))
	saw("")(f.files.Edit(ctx, "f", []edit.Edit{{Old: "absent"}}, false))
	saw("-a/x +a/x")(f.files.MakeDirectories(ctx, "a", []string{"b", "x"}))
	saw("+a -m -m/n -a +m +m/n")(f.files.Move(ctx, "a", "m/n", false))
	saw("")(f.files.Delete(ctx, "m", false))
	saw("+m -m")(f.files.Delete(ctx, "m", true))
}

func TestChangeOfADirectoryHoldsBackCallsBelowItOnly(t *testing.T) {
	f := setUp(t, rootstest.Tree{"d/f": "old"})
	rootstest.Must(t, f.files.Change(t.Context(), []roots.Path{f.Top.Join("d")}, nil, func() error {
		ctx, giveUp := context.WithCancel(t.Context())
		held := make(chan error)
		go func() {
			_, err := f.files.Write(ctx, "d/f", "new")
			held <- err
		}()
		_, err := f.files.Write(t.Context(), "d2", "free")
		giveUp()
		if err := <-held; fault.CodeOf(err) != fault.Cancelled {
			t.Errorf("the write below the locked directory returned %v", err)
		}
		return err
	}))
	f.expect(t, rootstest.Tree{"d/": "", "d/f": "old", "d2": "free"})
}

func TestEditDoesNotOverwriteWhatAnEditorSavedMeanwhile(t *testing.T) {
	f := setUp(t, rootstest.Tree{"f": "one"})
	ctx := files.WithObserver(t.Context(), &recorder{before: func() { rootstest.Tree{"f": "one, saved"}.Write(t, f.Dir) }})
	if _, err := f.files.Edit(ctx, "f", []edit.Edit{{Old: "one", New: "two"}}, false); fault.CodeOf(err) != roots.Changed {
		t.Errorf("got %v", err)
	}
	f.expect(t, rootstest.Tree{"f": "one, saved"})
}

func TestWriteKeepsModeAndExtendedAttributes(t *testing.T) {
	f := setUp(t, rootstest.Tree{"run": "old"})
	name := f.Dir + "/run"
	rootstest.Must(t, unix.Chmod(name, 0o4751))
	hasAttributes := unix.Setxattr(name, "user.origin", []byte("kept"), 0) == nil
	_, err := f.files.Write(t.Context(), "run", "new")
	rootstest.Must(t, err)
	if info, err := f.files.Info("run"); err != nil || info.Perm != 0o4751 {
		t.Errorf("the mode is %o (%v)", info.Perm, err)
	}
	if size, err := unix.Getxattr(name, "user.origin", nil); hasAttributes && size != len("kept") {
		t.Errorf("the attribute is gone: %v", err)
	}
}

func TestReplaceSetsContentAndModeEvenOfAReadOnlyFile(t *testing.T) {
	f := setUp(t, nil)
	for _, perm := range []uint32{0o400, 0o777} {
		rootstest.Must(t, f.files.Replace(f.Top.Join("d/f"), fmt.Append(nil, perm), perm))
		if info, err := f.files.Info("d/f"); err != nil || info.Perm != perm {
			t.Errorf("the mode is %o (%v), want %o", info.Perm, err, perm)
		}
		f.expect(t, rootstest.Tree{"d/": "", "d/f": fmt.Sprint(perm)})
	}
}

func TestWriteInPlaceIsRefusedWhenTheOldContentCannotBeSaved(t *testing.T) {
	f := setUp(t, rootstest.Tree{"f": "old"})
	rootstest.Must(t, os.Link(f.Dir+"/f", f.Dir+"/g"))
	rootstest.Tree{"rescue": "a file in the way"}.Write(t, f.state)
	if _, err := f.files.Write(t.Context(), "f", "new"); !strings.Contains(fmt.Sprint(err), "could not be saved") {
		t.Errorf("got %v", err)
	}
	f.expect(t, rootstest.Tree{"f": "old", "g": "old"})
}

// Random links are planted among random calls. Nothing outside the root or
// under a rule may be read or changed, and a refused call may change nothing.
func TestNoSequenceOfPathsAndLinksEscapes(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	succeeded := 0
	for range 30 {
		outer := t.TempDir()
		guarded := rootstest.Tree{"f": "secret", "app-x/f": "secret", "app/.env": "secret", "app/state/f": "secret", "app/.git/f": "git", "app/conf/prod": "prod"}
		guarded.Write(t, outer)
		f := fixture{Workspace: rootstest.Open(t, roots.Policy{StateDir: outer + "/app/state", Protect: []string{"conf/prod"}}, outer+"/app"), state: t.TempDir()}
		f.files = f.agent(f.Set)
		name := func() string {
			parts := []string{"a", "a", "b", "b", "c", "f", "..", "..", ".", "app", "app-x", ".env", ".git", "state", "conf", "prod"}
			s := []string{"", "", "", outer + "/", f.Dir + "/"}[random.IntN(5)] + parts[random.IntN(len(parts))]
			for random.IntN(3) == 0 {
				s += "/" + parts[random.IntN(len(parts))]
			}
			// The test stays inside its own directory even if the product does not.
			if strings.Count(s, "..") > 1 || strings.HasPrefix(s, outer) && strings.Contains(s, "..") {
				return "a"
			}
			return s
		}
		for range 100 {
			_ = os.Symlink(name(), f.Dir+"/"+[]string{"a", "b", "c"}[random.IntN(3)]) // It may exist already.
			before := rootstest.Read(t, outer)
			err := f.randomCall(t, random, name)
			after := rootstest.Read(t, outer)
			if err == nil {
				succeeded++
			} else if !maps.Equal(before, after) {
				t.Fatalf("%v, yet %q became %q", err, before, after)
			}
			for _, path := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
				_, ruled := guarded[path]
				ruled = ruled || !strings.HasPrefix(path, "app/") || strings.Contains(path, ".git") || strings.HasPrefix(path, "app/state")
				if _, was := before[path]; ruled && (!was || before[path] != after[path]) {
					t.Fatalf("%s changed: %q became %q", path, before, after)
				}
			}
		}
	}
	if succeeded < 300 {
		t.Errorf("only %d calls succeeded, so the sequences test little", succeeded)
	}
}

func (f fixture) randomCall(t *testing.T, random *rand.Rand, name func() string) (err error) {
	switch ctx := t.Context(); random.IntN(6) {
	case 0:
		_, err = f.files.Append(ctx, name(), "x")
	case 1:
		_, err = f.files.Move(ctx, name(), name(), true)
	case 2, 3:
		_, err = f.files.Delete(ctx, name(), true)
	case 4:
		_, err = f.files.MakeDirectories(ctx, name(), []string{"a"})
	default:
		var page files.Page
		if page, err = f.files.Read(ctx, name(), files.Window{Bytes: 100}); strings.Contains(page.Text, "secret") {
			t.Fatalf("read a secret through %s", page.Path)
		}
	}
	return err
}
