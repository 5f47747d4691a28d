package checkpoint

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"bulkhead/internal/fault"
)

func TestALaterEditStopsTheWholeRestore(t *testing.T) {
	a := newAgent(t, layout{"a": "0", "b": "0", "c": "0"}, Options{})
	a.command("printf 1 | tee a b")
	a.sh("printf mine | tee b c")
	says(t, a.refused(Request{}, Conflict), "b (changed since)")
	says(t, a.undo(Request{DryRun: true}), "Conflicts", "b (changed since)", "Would restore (1):\n  a\n")
	a.refused(Request{Paths: a.paths("b")}, Conflict)
	a.wantLayout(layout{"a": "1", "b": "mine", "c": "mine"})

	a.undo(Request{Paths: a.paths("a")})
	a.wantLayout(layout{"a": "0", "b": "mine", "c": "mine"})
	says(t, a.undo(Request{ID: 1, Force: true}), "This restore is checkpoint 3")
	a.wantLayout(layout{"a": "0", "b": "0", "c": "mine"})
	a.undo(Request{})
	a.wantLayout(layout{"a": "0", "b": "mine", "c": "mine"})
}

func TestAnEditBetweenTwoStepsIsAConflict(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	a.write("a", "1")
	a.sh("printf mine > a")
	a.write("a", "mine and 2")
	says(t, a.refused(Request{ID: 1}, Conflict), "a (changed by something else before checkpoint 2)")
	a.undo(Request{ID: 2})
	a.wantLayout(layout{"a": "mine"})
}

func TestARestoreNeverWritesThroughALinkThatCameLater(t *testing.T) {
	a, outside := newAgent(t, layout{"d/a": "0", "other/": ""}, Options{}), t.TempDir()
	for _, target := range []string{outside, "other"} {
		a.delete("d/a")
		a.sh("rmdir d; ln -s " + target + " d")
		says(t, a.refused(Request{}, Conflict), "d (is in the place of a directory")
		a.undo(Request{Force: true})
		a.wantLayout(layout{"d/": "", "d/a": "0", "other/": ""})
	}
	a.sh("rmdir " + outside)
}

func TestEvenForceKeepsFilesThatNoStepTouched(t *testing.T) {
	a := newAgent(t, layout{"x": "file"}, Options{})
	a.command("rm x; mkdir x; touch x/theirs")
	a.sh("printf mine > x/mine")
	says(t, a.refused(Request{Force: true}, Incomplete), "x (the directory holds other files)", "restore checkpoint 1 again")
	a.wantLayout(layout{"x/": "", "x/mine": "mine"})
}

func TestWhatCannotBeUndoneIsRefusedByName(t *testing.T) {
	a := newAgent(t, nil, Options{})
	says(t, a.refused(Request{}, fault.NotFound), "there are no checkpoints")
	a.write("a", "1")
	says(t, a.refused(Request{ID: 7}, fault.NotFound), "no checkpoint 7", "from 1 to 1")
	says(t, a.refused(Request{Paths: a.paths("a", "typo")}, fault.NotFound), "changed nothing at", "typo")
	for _, id := range []string{"0", "-1", "1.5", "HEAD", "99999999999999999999"} {
		if _, err := ParseID(id); fault.CodeOf(err) != fault.InvalidArgument {
			t.Errorf("the id %q gave %v", id, err)
		}
	}
	a.wantLayout(layout{"a": "1"})
}

func TestParallelEditsAreAStepEach(t *testing.T) {
	a := newAgent(t, layout{"log": ""}, Options{})
	var edits sync.WaitGroup
	for i := range 50 {
		edits.Go(func() {
			a.call("write_file", func(ctx context.Context) {
				if _, err := a.files.Append(ctx, "log", fmt.Sprintf("%02d\n", i)); err != nil {
					t.Error(err)
				}
			})
		})
	}
	edits.Wait()
	whole := a.picture()["log"].content
	a.undo(Request{ID: 31})
	a.wantLayout(layout{"log": whole[:30*3]})
}

func TestAJobDoesNotOwnTheEditsBesideIt(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	end := a.job("build")
	a.sh("printf built > out")
	a.twin().write("a", "1")
	says(t, end(), "Changed 1 file (1 created); restore_checkpoint with id 2")
	a.wantSteps("modified a", "build (created out)")
	a.undo(Request{})
	a.wantLayout(layout{"a": "1"})
	a.undo(Request{ID: 1})
	a.wantLayout(layout{"a": "0"})
}

func TestAJobsChangeComesBeforeAToolsChangeToTheSameFile(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	end := a.job("format")
	a.sh("printf job > a")
	a.write("a", "tool")
	says(t, a.undo(Request{}), "Still running, with any new changes not yet recorded (1):\n  format")
	a.wantLayout(layout{"a": "job"})
	says(t, end(), "Changed 1 file (1 modified); some may be the user's own edits, so read checkpoint 1")
	a.wantSteps("format (modified a) [in the background]", "modified a", "undid checkpoint 2 (modified a)")
	a.undo(Request{ID: 1})
	a.wantLayout(layout{"a": "0"})
}

func TestAnEditWhileAServerRunsIsNotUndoneUnasked(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	defer a.job("serve")()
	a.write("a", "1")
	a.sh("printf mine > a")
	a.refused(Request{}, Conflict)
	if notices := a.command("true"); notices != "" {
		t.Errorf("a command was given the server's changes: %s", notices)
	}
	says(t, a.refused(Request{}, Conflict), "a (perhaps changed by a person, as checkpoint 2 was in the background; give that id")
	a.refused(Request{ID: 1}, Conflict)
	a.wantLayout(layout{"a": "mine"})
	a.undo(Request{ID: 2})
	a.wantLayout(layout{"a": "1"})
}

func TestParallelCommandsSayThatTheyShareTheirChanges(t *testing.T) {
	a := newAgent(t, nil, Options{})
	slow := a.call("shell_exec", func(ctx context.Context) {
		defer Watch(ctx, "slow")()
		a.sh("touch early")
		says(t, a.command("touch quick"), "Changed 1 file (1 created), with the commands that ran beside it; restore_checkpoint with id 2")
		a.sh("touch late")
	})
	says(t, slow, "Changed 3 files (3 created), with the commands that ran beside it; restore_checkpoint with id 1")
	a.wantSteps("slow (created early)", "touch quick (created quick)", "slow (created late)")
	says(t, a.undo(Request{DryRun: true}), "undo from checkpoint 1 to include them")
	a.undo(Request{ID: 1})
	a.wantLayout(layout{})
}

func TestACommandStaysOneStepThoughOthersScanWhileItRuns(t *testing.T) {
	a := newAgent(t, layout{"a": "0", "b": "0"}, Options{})
	other := a.twin()
	during := func(scripts ...string) string {
		return a.call("shell_exec", func(ctx context.Context) {
			defer Watch(ctx, "slow")()
			for _, script := range scripts {
				other.command("true")
				a.sh(script)
			}
		})
	}
	if notices := during("touch scratch", "rm scratch"); notices != "" {
		t.Errorf("changes that cancel out are reported: %s", notices)
	}
	says(t, during("rm a", "rm b"), "Changed 2 files (2 deleted); restore_checkpoint with id 3")
	a.wantSteps("slow (created scratch)", "slow (deleted scratch)", "slow (deleted a, deleted b)")
}

func TestAnEditDuringALongJobIsNotUndoneUnaskedOnceItHasEnded(t *testing.T) {
	a := newAgent(t, layout{"a": "0", "b": "0"}, Options{ShortRun: 1})
	a.write("a", "1")
	end := a.job("serve")
	a.sh("printf mine > b")
	says(t, end(), "may be the user's own edits")
	says(t, a.refused(Request{}, Conflict), "b (perhaps changed by a person")
	a.refused(Request{ID: 1}, Conflict)
	a.wantLayout(layout{"a": "1", "b": "mine"})
	a.command("printf 2 > a")
	a.undo(Request{})
}

func TestWhatMayBeTheOnlyCopyOfSomethingUncoveredNeedsForce(t *testing.T) {
	a := newAgent(t, layout{".gitignore": "build\n", "build/model": "x", "a": "0"}, Options{})
	says(t, a.command("mv build out; rm a"), "undoes what is covered")
	says(t, a.refused(Request{}, Conflict), "out/model (may be the only copy of build/")
	a.undo(Request{Paths: a.paths("a")})
	a.wantLayout(layout{".gitignore": "build\n", "out/": "", "out/model": "x", "a": "0"})
}

func TestAChosenPathMayOnlyLookLikeTheChangedOne(t *testing.T) {
	const onDisk, typed = "cafe\u0301", "caf\u00e9"
	a := newAgent(t, layout{onDisk + ".txt": "0", onDisk + "/a": "0", onDisk + "/b": "0", "other": "0"}, Options{})
	a.command("printf 1 | tee caf*.txt other; rm -r " + onDisk)
	diff, err := a.Diff(t.Context(), 1, a.paths(typed+"/a"), 1000)
	if err != nil {
		t.Fatal(err)
	}
	says(t, diff, onDisk+"/a")
	omits(t, diff, onDisk+"/b")
	a.undo(Request{ID: 1, Paths: a.paths(typed+".txt", typed)})
	a.wantLayout(layout{onDisk + ".txt": "0", onDisk + "/": "", onDisk + "/a": "0", onDisk + "/b": "0", "other": "1"})

	// A name that exists means itself, whatever it looks like.
	a.sh("printf twin > " + typed + ".txt")
	a.refused(Request{ID: 1, Paths: a.paths(typed + ".txt")}, fault.NotFound)
}
