package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
)

func blob(content string) plumbing.Hash {
	return plumbing.ComputeHash(plumbing.BlobObject, []byte(content))
}

func TestAgentsThatEachMakeOneCallStayWithinTheSize(t *testing.T) {
	const limit, size = 8 << 20, 256 << 10
	first := newAgent(t, nil, Options{MaxBytes: limit})
	for i := range 3 * limit / size / 2 {
		noise := make([]byte, size)
		_, _ = rand.Read(noise)
		a := first.twin()
		a.write(fmt.Sprint(i), string(noise))
		a.Close()
	}
	total := 0
	for _, content := range rootstest.Read(t, first.store.dir) {
		total += len(content)
	}
	if total > limit || total < limit/2 {
		t.Errorf("the store holds %d bytes", total)
	}
}

func TestTheHistoryOfAnUnusedWorkspaceExpires(t *testing.T) {
	a := newAgent(t, nil, Options{})
	old := agentIn(t, rootstest.New(t, roots.Policy{}, nil), a.options)
	recent := agentIn(t, rootstest.New(t, roots.Policy{}, nil), a.options)
	old.write("a", "1")
	recent.write("a", "1")
	a.wantSteps()
	a.sh(fmt.Sprintf("touch -t 200001010000 %s %[1]s/*", old.store.dir))
	rootstest.Must(t, a.sweep())
	if Find(a.options.StateDir, old.Dir) != nil || !slices.Equal(Find(a.options.StateDir, recent.Dir+"/sub"), []string{recent.Dir}) {
		t.Error("the sweep did not remove just the unused history")
	}
	old.twin().write("a", "2")
	says(t, old.undo(Request{}), "Undid checkpoint 2 ")
}

func TestGitReadsTheObjects(t *testing.T) {
	a := newAgent(t, layout{"a": "raw\r\n"}, Options{})
	a.delete("a")
	rootstest.Must(t, rootstest.Git(t, a.Dir, "init", "--quiet").Run())
	show := rootstest.Git(t, a.Dir, "cat-file", "blob", blob("raw\r\n").String())
	show.Env = append(show.Env, "GIT_OBJECT_DIRECTORY="+a.store.join(objectsDir))
	if out, err := show.Output(); err != nil || string(out) != "raw\r\n" {
		t.Errorf("git read %q: %v", out, err)
	}
}

// A change to this format needs a new version in storesDir.
func TestTheFormatOfAStepIsFixed(t *testing.T) {
	step := Step{Time: time.Unix(0, 0).UTC(), Tool: "t", Summary: "s", Subject: "c", Doubt: Interrupted, Spans: []string{"1"}, Exact: true}
	changes := []change{{path: "/\xff", after: state{stamp{1, 2, 3, 4}, plumbing.Hash{5}, 0o100644, owner{6, 7}, unsaved, true}}}
	const want = `{"time":"1970-01-01T00:00:00Z","tool":"t","summary":"s","subject":"c","doubt":"interrupted","spans":["1"],"exact":true}` + "\n"
	file, err := os.Create(t.TempDir() + "/step")
	rootstest.Must(t, err)
	rootstest.Must(t, errors.Join(encodeStep(file, step, slices.Values(changes)), file.Close()))
	data, err := os.ReadFile(file.Name())
	rootstest.Must(t, err)
	const record = "02000000" + "2fff" + "00" + "0206" + "a4810000" + "06000000" + "07000000" +
		"0100000000000000" + "0200000000000000" + "0300000000000000" + "0400000000000000" + "0500000000000000000000000000000000000000"
	if got := fmt.Sprintf("%x", data[len(want)+frameHead:]); !strings.HasPrefix(string(data), want) || got != record {
		t.Errorf("the step is written as %q", data)
	}
	if _, read, err := decodeStep(data); err != nil || !slices.Equal(read, changes) {
		t.Errorf("it is read as %v: %v", read, err)
	}
	for end := range len(data) {
		if _, _, err := decodeStep(data[:end]); err == nil {
			t.Errorf("its first %d bytes pass for a step", end)
		}
	}
}

func TestDamagedContentIsNeverRestored(t *testing.T) {
	a := newAgent(t, layout{"a": "one", "b": "two", "c": "six"}, Options{})
	a.command("printf new | tee a b c")
	a.sh(fmt.Sprintf("cp %s %s; : > %s", a.objects.path(blob("six")), a.objects.path(blob("one")), a.objects.path(blob("two"))))
	says(t, a.refused(Request{}, Incomplete), "a (its saved content is missing or damaged)", "b (its saved")
	a.wantLayout(layout{"a": "new", "b": "new", "c": "six"})
}

func TestRecordingGoesOnAfterTheStoreIsDamagedOrDeleted(t *testing.T) {
	for name, damage := range map[string]string{
		"deleted": "rm -r $s", "torn index": "printf torn >> $s/index", "empty index": ": > $s/index",
		"torn ledger": "printf torn > $s/ledger", "empty step": ": > $s/steps/1",
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, layout{"a": "0"}, Options{})
			a.command("touch b")
			a.sh("s=" + a.store.dir + "; " + damage)
			says(t, a.command("rm a"), "Changed 1 file (1 deleted)")
			a.undo(Request{})
			a.wantLayout(layout{"a": "0", "b": ""})
		})
	}
}

func TestACommandThatDeletesTheStoreIsNotGivenEveryFile(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	says(t, a.command("rm -r "+a.store.dir), "This call cannot be undone")
	a.wantSteps()
}

func TestAgentsAgreeAfterTheIndexIsCompacted(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	b := a.twin()
	b.command("mkdir many; cd many; seq 600 | xargs touch")
	a.command("rm -r many")
	if info, err := os.Stat(a.index.path); err != nil || info.Size() > 1000 {
		t.Fatalf("the index was not compacted: %v", err)
	}
	says(t, b.command("rm a"), "Changed 1 file (1 deleted)")
}

func TestAKilledAgentsCommandIsRecordedByTheNext(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	end := a.job("rm a")
	a.sh("rm a")
	a.Close()
	says(t, end(), "cannot be undone")
	next := a.twin()
	next.wantSteps("rm a (deleted a) [interrupted]")
	next.undo(Request{})
	next.wantLayout(layout{"a": "0"})
}

func TestAKilledAgentsEditIsRecordedByTheNext(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	_, call := a.Begin(t.Context(), "write_file")
	call.Before(a.paths("a"))
	a.sh("printf 1 > a; touch " + files.TemporaryName())
	a.txLock.release()
	a.wantSteps("modified a [interrupted]")
	a.refused(Request{}, Conflict)
	a.undo(Request{ID: 1})
	a.wantLayout(layout{"a": "0"})
}

func TestACallRunsAndSaysSoWhenItCannotWait(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{MaxWait: 50 * time.Millisecond})
	other := a.twin()
	rootstest.Must(t, other.scanLock.acquire(t.Context()))
	says(t, a.command("rm a"), "This call cannot be undone: scanning the workspace is taking too long.")
	if notices := a.write("b", "1"); notices != "" {
		t.Errorf("a file tool waited for the scan: %s", notices)
	}
	other.scanLock.release()

	rootstest.Must(t, other.txLock.acquire(t.Context()))
	says(t, a.write("b", "2"), "This call cannot be undone: another call or agent")
	other.txLock.release()
	a.wantLayout(layout{"b": "2"})
}

func TestASlowLastScanIsStillRecorded(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	says(t, a.call("shell_exec", func(ctx context.Context) {
		defer Watch(ctx, "rm a")()
		a.sh("rm a")
		rootstest.Must(t, a.scanLock.acquire(ctx))
		a.options.MaxWait = time.Millisecond
	}), "still being recorded")
	a.options.MaxWait = time.Minute
	a.scanLock.release()
	a.wantSteps("rm a (deleted a)")
}

func TestATreeBeyondTheLimitsIsNotStored(t *testing.T) {
	a := newAgent(t, layout{"a": strings.Repeat("a", 2<<20), "b": strings.Repeat("b", 2<<20)}, Options{MaxBytes: 1 << 20})
	says(t, a.command("true"), "This call cannot be undone: the workspace is too large", ".gitignore")
	if stored := rootstest.Read(t, a.store.join(objectsDir)); len(stored) > 0 {
		t.Errorf("%d objects were stored", len(stored))
	}
	says(t, a.delete("a"), "cannot be undone: a (deleted; too large)")
}
