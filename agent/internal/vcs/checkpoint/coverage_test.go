package checkpoint

import (
	"context"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/roots/rootstest"
)

func TestACommandIsUndoneWhateverItDid(t *testing.T) {
	for name, script := range map[string]string{
		"a write that keeps size and time": "cp -p src/a.go /tmp/$$.ref; printf 'PACKAGE a\\n' > src/a.go; touch -r /tmp/$$.ref src/a.go; rm /tmp/$$.ref",
		"a folder becomes a file":          "rm -r src; echo x > src",
		"a folder becomes a link out":      "rm -r src; ln -s /tmp src",
		"a file becomes a folder":          "rm run; mkdir -p run/deep; echo x > run/deep/x",
		"a file becomes a pipe":            "rm run; mkfifo run",
		"a file becomes a hard link":       "ln -f src/a.go run",
		"a link is pointed elsewhere":      "ln -sfn /nowhere link",
		"modes":                            "chmod 4711 run; chmod 1770 src; chmod 700 build",
		"a read-only tree":                 "echo x > src/new; chmod -R a-w src",
		"small ignored files":              "rm .env; echo more >> debug.log",
		"the rules are deleted":            "rm .gitignore",
		"a folder is changed and ignored":  "rm src/a.go; echo src >> .gitignore",
		"a file outgrows the limit":        "head -c 5000000 /dev/zero > run",
		"names that are not text":          `mv run "$(printf 'r\377\n\033n')"`,
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, layout{
				".gitignore": "build/\n*.log\n.env\n", ".env": "KEY=1\n", "debug.log": "x\n", "build/out": "built\n",
				"src/a.go": "package a\n", "src/empty/": "", "run": "#!/bin/sh\r\n", "link": "-> src/a.go",
			}, Options{})
			before := a.picture()
			a.settle()
			omits(t, a.command(script), "cannot be undone", "\033")
			omits(t, a.undo(Request{}), "Not covered", "Left", "\033")
			a.wantPicture(before)
		})
	}
}

func TestWhatIsNotCoveredIsNamed(t *testing.T) {
	a := newAgent(t, layout{
		".gitignore": "node_modules/\n*.log\n", ".git/HEAD": "x", "node_modules/m/i.js": "x", "sub/.git/HEAD": "x", "sub/kept": "kept\n",
		"big": strings.Repeat("x", 5<<20), "big.log": strings.Repeat("x", 2<<20), "bare/HEAD": "x", "bare/objects/": "", "bare/refs/": "",
	}, Options{})
	says(t, a.command("rm -rf * .git"), "Changed 3 files (3 deleted)", "cannot be undone: .git/ (deleted; git directory)", "and 1 more")
	says(t, a.undo(Request{}), "Not covered (6)", ".git/ (deleted; git directory)", "sub/.git/", "bare/ (deleted; git directory)",
		"node_modules/ (deleted; ignored folder)", "big (deleted; too large)", "big.log (deleted; too large)")
	a.wantLayout(layout{".gitignore": "node_modules/\n*.log\n", "sub/": "", "sub/kept": "kept\n"})
}

func TestALossThatIsNotCoveredStillMakesAStep(t *testing.T) {
	a := newAgent(t, layout{".git/HEAD": "x"}, Options{})
	a.write("a", "kept")
	a.command("rm -r .git")
	says(t, a.undo(Request{}), ".git/ (deleted; git directory)", "No covered file")
	a.wantLayout(layout{"a": "kept"})
}

func TestStepsThatChangeNothingLeaveNoCheckpoint(t *testing.T) {
	a := newAgent(t, layout{"a": "same", ".gitignore": "build\n", "build/old": ""}, Options{})
	if notices := a.write("a", "same") + a.command("touch a; cp a b; mv b a; mkdir d; rmdir d"); notices != "" {
		t.Errorf("there are notices: %s", notices)
	}
	says(t, a.command("touch build/new; touch -t 200001010000 build"), "build/ (modified; ignored folder)")
	a.wantSteps()
}

func TestUndoNeverDeletesTheOnlyCopyOfALargeFile(t *testing.T) {
	big := strings.Repeat("x", 5<<20)
	a := newAgent(t, layout{"big": big}, Options{})
	a.command("mkdir data; mv big data/big")
	says(t, a.undo(Request{}), "data/big (created; too large)", "data/ (the directory holds other files)")
	a.wantLayout(layout{"data/": "", "data/big": big})
}

func TestAFileToolsTargetIsCoveredEvenIfIgnoredOrLarge(t *testing.T) {
	a := newAgent(t, layout{".gitignore": "build/\n", "build/deep/x": "x", "build/big": strings.Repeat("b", 5<<20)}, Options{})
	before := a.picture()
	notices := a.write("build/deep/x", "y") + a.call("move_file", func(ctx context.Context) {
		_, err := a.files.Move(ctx, "build", "new/place", false)
		rootstest.Must(t, err)
	}) + a.delete("new/place/big", "new/place/deep")
	omits(t, notices, "undone")
	a.wantSteps("modified build/deep/x", "changed 4 files: 2 created, 2 deleted", "deleted new/place/big, deleted new/place/deep/x")
	a.undo(Request{ID: 1})
	a.wantPicture(before)
}

func TestEveryRootIsCovered(t *testing.T) {
	one, two := t.TempDir(), t.TempDir()
	layout{"a": "1"}.Write(t, one)
	layout{"b": "2"}.Write(t, two)
	set, err := roots.Open([]string{one, two}, roots.Policy{StateDir: one + "/state"})
	rootstest.Must(t, err)
	defer set.Close()
	a := agentIn(t, rootstest.Workspace{Dir: two, Set: set}, Options{StateDir: one + "/state"})
	says(t, a.command("rm b "+one+"/a"), "Changed 2 files (2 deleted)")
	says(t, a.undo(Request{}), one+"/a", two+"/b")
	if a.wantLayout(layout{"b": "2"}); rootstest.Read(t, one)["a"] != "1" {
		t.Error("the first root was not restored")
	}
}

func TestHardLinksThatWereThereAreKept(t *testing.T) {
	a := newAgent(t, layout{"a": "old"}, Options{})
	a.sh("ln a b")
	a.command("echo longer > a")
	a.undo(Request{})
	a.wantLayout(layout{"a": "old", "b": "old"})
	a.sh("test a -ef b")
}

func TestHiddenFilesAreRestoredButNeverShown(t *testing.T) {
	a := newAgent(t, layout{"prod.key": "SECRET\n", "a": "one\n"}, Options{})
	shown := a.command("for f in *; do echo two >> $f; done")
	diff, err := a.Diff(t.Context(), 0, nil, 4096)
	rootstest.Must(t, err)
	says(t, diff, "--- a\n+++ a\n", " one\n+two\n", "modified [a hidden file]")
	omits(t, shown+diff+a.undo(Request{})+strings.Join(a.summaries(), "\n"), "SECRET", "prod.key")
	a.wantLayout(layout{"prod.key": "SECRET\n", "a": "one\n"})

	person := a.twin()
	person.options.ShowHidden = true
	says(t, person.undo(Request{}), "prod.key")
	omits(t, strings.Join(a.summaries(), "\n"), "prod.key")
}

func TestADiffKeepsToTheAllowedExtensions(t *testing.T) {
	w := rootstest.New(t, roots.Policy{Extensions: []string{".go"}}, layout{"a.go": "shown\n", "a.csv": "withheld\n"})
	a := agentIn(t, w, Options{StateDir: t.TempDir()})
	a.command("rm *")
	diff, err := a.Diff(t.Context(), 0, nil, 4096)
	rootstest.Must(t, err)
	says(t, diff, "-shown")
	omits(t, diff, "withheld")
}

func TestAChangeToAProtectedFileIsWarnedOf(t *testing.T) {
	a := newAgent(t, layout{"sub/.git/config": "", "sub/.git/hooks/": "", "sub/.vscode/tasks.json": "{}"}, Options{})
	says(t, a.command("echo x >> sub/.vscode/tasks.json"), "Protected", "sub/.vscode/tasks.json")
	says(t, a.command("echo x >> sub/.git/config"), "Protected", "the config or a hook in sub/.git/")
	says(t, a.command("echo x > sub/.git/hooks/pre-commit"), "Protected", "the config or a hook in sub/.git/")
	omits(t, a.command("echo x > sub/.git/index; echo x > sub/a"), "Protected", "Not covered")

	pulled := a.call("git_pull", func(ctx context.Context) {
		defer Watch(ctx, "git pull")()
		a.sh("echo x > .mcp.json; echo y >> sub/.git/config")
	})
	says(t, pulled, "Protected files changed: .mcp.json. ")
}

func TestADiffShowsEachKindOfChangeWithinItsBudget(t *testing.T) {
	a := newAgent(t, layout{"bin": "\x00\x01", "run": "x\n", "wide": "\xff\xfeo\x00\n\x00", "link": "-> run"}, Options{})
	a.command(`echo >> bin; chmod 755 run; printf 'n\0\n\0' >> wide; ln -sfn bin link; seq 5000 > zlong`)
	diff, err := a.Diff(t.Context(), 1, nil, 2000)
	rootstest.Must(t, err)
	says(t, diff, "modified bin (binary; 2 to 3 bytes)", "modified run (mode 100644 to 100755)", "-run\n+bin\n", "+n\n",
		"--- /dev/null\n+++ zlong\n", "[Cut here, with 1 path not shown in full")
	if len(diff) > 2000 {
		t.Errorf("the diff has %d bytes", len(diff))
	}
	diff, err = a.Diff(t.Context(), 1, a.paths("run"), 2000)
	rootstest.Must(t, err)
	omits(t, diff, "modified bin", "Cut here")
	a.command("seq 30000 > zlong")
	diff, err = a.Diff(t.Context(), 2, nil, 2000)
	rootstest.Must(t, err)
	says(t, diff, "modified zlong (too many lines to compare")
	a.write("wide", "o\nn\n")
	diff, err = a.Diff(t.Context(), 3, nil, 2000)
	rootstest.Must(t, err)
	says(t, diff, "modified wide (only its encoding; 10 to 4 bytes)")
}

func TestAChangeIsFoundDeepAmongFoldersThatAreSkipped(t *testing.T) {
	for name, script := range map[string]string{
		"written":           "printf new > a/b/c/file",
		"created":           "touch a/b/empty/new",
		"created, time set": "touch -r a/b/empty other/ref; touch a/b/empty/new; touch -r other/ref a/b/empty",
		"deleted":           "rm a/b/c/file",
		"mode":              "chmod 700 a/b/c",
		"moved and linked":  "mv a z; ln -s z a",
		"swapped":           "mv a/b/c t; mv a/b/empty a/b/c; mv t a/b/empty",
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, options Options) {
				a := newAgent(t, layout{"a/b/c/file": "old", "a/b/empty/": "", "other/deep/file": "x"}, options)
				before := a.picture()
				a.settle()
				a.command(script)
				a.undo(Request{})
				a.wantPicture(before)
			})
		})
	}
}

func TestADeepFolderThatBecomesIgnoredIsLetGo(t *testing.T) {
	bothWays(t, func(t *testing.T, options Options) {
		a := newAgent(t, layout{"a/b/build/out": "x"}, options)
		a.settle()
		a.sh("echo build > .gitignore")
		for range fullScanEvery {
			a.command("true")
		}
		says(t, a.command("rm -r a/b/build"), "a/b/build/ (deleted; ignored folder)")
	})
}
