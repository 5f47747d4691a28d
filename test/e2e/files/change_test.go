package files_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"bulkhead/test/rig"
)

// listing names all that dir holds, with each file's content.
func listing(t *testing.T, dir string) string {
	t.Helper()
	var lines []string
	rig.Must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if rel, below := strings.CutPrefix(name, dir+"/"); below && entry.Type().IsRegular() {
			content, err := os.ReadFile(name)
			lines = append(lines, rel+"="+string(content))
			return err
		} else if below {
			lines = append(lines, rel)
		}
		return err
	}))
	return strings.Join(lines, " ")
}

func move(source, destination string, overwrite bool) rig.Args {
	return rig.Args{"source": source, "destination": destination, "overwrite": overwrite}
}

func write(path, content string) rig.Args { return rig.Args{"path": path, "content": content} }

func recursively(names ...string) rig.Args { return rig.Args{"paths": names, "recursive": true} }

func TestAFilesWholeLife(t *testing.T) {
	s, root := serve(t, nil)
	same(t, s.OK(t, "write_file", write("a b/é.txt", "one\n")).Text, "Created "+root+"/a b/é.txt (4 bytes)")
	s.OK(t, "write_file", rig.Args{"path": "a b/é.txt", "content": "two\n", "mode": "append"})
	edits := rig.Args{"path": "a b/é.txt", "edits": []rig.Args{{"old_string": "two", "new_string": "$$5 $& $1"}}, "dryRun": true}
	diff := "--- a/a b/é.txt\t\n+++ b/a b/é.txt\t\n@@ -1,2 +1,2 @@\n one\n-two\n+$$5 $& $1\n"
	same(t, s.OK(t, "edit_file", edits).Text, diff)
	rig.Holds(t, root+"/a b/é.txt", "one\ntwo\n")
	delete(edits, "dryRun")
	same(t, s.OK(t, "edit_file", edits).Text, diff)
	s.OK(t, "create_directory", rig.Args{"path": "p", "children": []string{"src", "docs/api"}})
	s.OK(t, "move_file", move("a b", "p/new/place", false))
	same(t, listing(t, root), "p p/docs p/docs/api p/new p/new/place p/new/place/é.txt=one\n$$5 $& $1\n p/src")
	rig.Contains(t, s.OK(t, "delete_multiple_files", paths("p/new/place/é.txt", "gone", "p/src")).Text, "Deleted: 2, failed: 1", "gone: NOT_FOUND", "p/src: deleted")
	same(t, listing(t, root), "p p/docs p/docs/api p/new p/new/place")
}

func TestFiftyParallelEditsThroughTwoServersAllLand(t *testing.T) {
	root, state := rig.Tree(t, tree{"f": numbered("old %d;\n", 1, 50)}), t.TempDir()
	sessions := []*rig.Session{rig.HTTP(t, rig.Serve(t, root, "--state-dir", state).MCP), rig.Local(t, root, "--state-dir", state)}
	var calls sync.WaitGroup
	for i := 1; i <= 50; i++ {
		calls.Go(func() {
			reply, err := sessions[i%2].Try(t.Context(), "edit_file", replace("f", fmt.Sprintf("old %d;", i), fmt.Sprintf("new %d;", i)))
			if err != nil || reply.IsError {
				t.Errorf("edit %d: %v %v", i, reply, err)
			}
		})
	}
	calls.Wait()
	same(t, listing(t, root), "f="+numbered("new %d;\n", 1, 50))
}

func TestRefusedCallsChangeNothing(t *testing.T) {
	root := rig.Tree(t, tree{
		"f": "one\ntwo\none\n", "g": "other", "d/f": "", "big": strings.Repeat("x", 2000), ".env": "KEY=1", "api/.env": "KEY=2", "private/notes": "KEY=3",
		".git/config": "", "conf/prod.yml": "", "staged/prod.yml": "", "pkg/.vscode/tasks.json": "",
		"srv/bare/HEAD": "", "srv/bare/refs/x": "", "srv/bare/objects/x": "",
	})
	outside := rig.Tree(t, tree{"f": "KEY=4"})
	for link, target := range map[string]string{"settings": ".env", "meta": ".git", "out": outside, "alias": "g"} {
		rig.Must(t, os.Symlink(target, root+"/"+link))
	}
	s := rig.Local(t, root, "--max-file-size", "1KiB", "--recursive-delete", "--hide", "private/notes", "--protect", "{conf,next}/prod.yml", "--state-dir", root+"/var/state")
	visible := func() string {
		before, _, _ := strings.Cut(listing(t, root), " var/state/")
		return before + listing(t, outside)
	}
	before := visible()
	for _, c := range []struct {
		tool string
		args rig.Args
		says string
	}{
		{"edit_file", replace("f", "one", "1"), "lines 1, 3"},
		{"edit_file", rig.Args{"path": "f", "edits": []rig.Args{{"oldText": "two", "newText": "2"}, {"oldText": "six", "newText": "6"}}}, "NO_MATCH"},
		{"edit_file", rig.Args{"path": "f", "edits": []rig.Args{{"oldText": "two"}}}, "newText"},
		{"edit_file", replace("big", "x", "y"), "--max-file-size"},
		{"edit_file", replace("f", "two", strings.Repeat("2", 1024)), "--max-file-size"},
		{"edit_file", replace("settings", "1", "2"), "HIDDEN"},
		{"write_file", write("new/f", strings.Repeat("x", 1025)), "--max-file-size"},
		{"write_file", rig.Args{"path": "f", "content": strings.Repeat("x", 1020), "mode": "append"}, "--max-file-size"},
		{"write_file", write("new/"+strings.Repeat("n", 300), ""), "255 bytes"},
		{"write_file", write("new/", ""), "create_directory"},
		{"write_file", write("d", ""), "WRONG_FILE_TYPE"},
		{"write_file", write("f/below", ""), "WRONG_FILE_TYPE"},
		{"write_file", write("out/f", ""), "OUTSIDE_ROOTS"},
		{"write_file", write(root+"-secrets/f", ""), "OUTSIDE_ROOTS"},
		{"write_file", write("meta/hooks/pre-commit", ""), "PROTECTED"},
		{"write_file", write("srv/bare/config", ""), "PROTECTED"},
		{"write_file", write(".devcontainer/devcontainer.json", ""), "--protect"},
		{"read_multiple_files", paths("settings", "private/notes", "var/state/files.lock"), "--hide"},
		{"search_content", rig.Args{"path": "settings", "pattern": "KEY"}, "HIDDEN"},
		{"get_file_info", rig.Args{"path": "settings"}, "HIDDEN"},
		{"create_directory", rig.Args{"path": "new", "children": []string{"ok", ".claude"}}, "PROTECTED"},
		{"create_directory", rig.Args{"path": "new", "children": []string{"../up"}}, "inside"},
		{"create_directory", rig.Args{"path": "f"}, "ALREADY_EXISTS"},
		{"move_file", move("f", "g", false), "overwrite"},
		{"move_file", move("f", "d", true), "/d/f"},
		{"move_file", move("d", "g", true), "ALREADY_EXISTS"},
		{"move_file", move("alias", "g", true), "would destroy"},
		{"move_file", move("d", "d/inner", false), "itself"},
		{"move_file", move("gone", "new/f", false), "NOT_FOUND"},
		{"move_file", move("f", "out/g", false), "OUTSIDE_ROOTS"},
		{"move_file", move(".env", "plain", false), "HIDDEN"},
		{"move_file", move("private", "public", false), "HIDDEN"},
		{"move_file", move("conf", "renamed", false), "PROTECTED"},
		{"move_file", move("staged", "next", false), "PROTECTED"},
		{"move_file", move("d", ".vscode", false), "PROTECTED"},
		{"move_file", move("srv", "renamed", false), "git directory"},
		{"move_file", move("var", "renamed", false), "state directory"},
		{"delete_multiple_files", recursively("d/gone/..", "d/.", "f/"), "failed: 3"},
		{"move_file", move("f", "gone/", false), "ends in a slash"},
		{"delete_multiple_files", paths("d"), "Set recursive"},
		{"delete_multiple_files", paths(strings.Fields(strings.Repeat("f ", 1001))...), "1000"},
		{"delete_multiple_files", recursively(".", "var", ".git", "pkg", "api", "conf", "srv", "out/f"), "failed: 8"},
	} {
		if reply := s.Refused(t, c.tool, c.args, c.says); strings.Contains(reply.String(), "KEY=") {
			t.Errorf("%s showed a secret: %s", c.tool, reply)
		}
		same(t, visible(), before)
	}
	same(t, s.OK(t, "search_content", rig.Args{"pattern": "KEY", "includeIgnored": true}).String(), "No matches found.")
	same(t, s.OK(t, "directory_tree", rig.Args{"path": "var"}).String(), "[]")
}

func TestHiddenFileTravelsWithItsDirectoryAndStaysHidden(t *testing.T) {
	s, root := serve(t, tree{"api/.env": "KEY=1"})
	s.OK(t, "move_file", move("api", "service", false))
	rig.Holds(t, root+"/service/.env", "KEY=1")
	s.Refused(t, "read_multiple_files", paths("service/.env"), "HIDDEN")
}

func TestOverwriteSaysWhenItDropsAFormat(t *testing.T) {
	s, root := serve(t, tree{"f": "\uFEFFa\r\n"})
	rig.Contains(t, s.OK(t, "write_file", write("f", "b\n")).String(), "was UTF-8 with BOM (line endings: CRLF)")
	same(t, s.OK(t, "write_file", write("f", "c\n")).String(), "Overwrote "+root+"/f (2 bytes)")
}

func TestFlagsLiftTheDefaults(t *testing.T) {
	s, root := serve(t, tree{".env": "KEY=1", ".env.local": ""}, "--hide", "!.env", "--protect", "!.vscode", "--protect", "!.git")
	s.OK(t, "edit_file", replace(".env", "1", "2"))
	s.OK(t, "write_file", write(".vscode/settings.json", "{}"))
	s.Refused(t, "read_multiple_files", paths(".env.local"), "HIDDEN")
	s.Refused(t, "write_file", write(".git/config", ""), "PROTECTED")
	rig.Holds(t, root+"/.env", "KEY=2")
}

func TestAllowedExtensionsHoldForEveryTool(t *testing.T) {
	s, _ := serve(t, tree{"a.MD": "word\n", "Makefile": "word\n", "d/run.sh": "word\n"}, "--allowed-extensions", ".txt,md,Makefile", "--recursive-delete")
	same(t, s.OK(t, "search_content", rig.Args{"pattern": "word"}).Text, "Makefile:1:word\na.MD:1:word")
	s.OK(t, "move_file", move("a.MD", "a.txt", false))
	for tool, args := range map[string]rig.Args{
		"read_multiple_files": paths("d/run.sh"), "write_file": write("new", ""), "edit_file": replace("d/run.sh", "word", ""),
		"move_file": move("a.txt", "a.sh", false), "delete_multiple_files": recursively("d"), "search_content": {"path": "d/run.sh", "pattern": "w"},
	} {
		s.Refused(t, tool, args, "EXTENSION_NOT_ALLOWED")
	}
}

func TestRecursiveDeleteNeedsTheFlagAndFollowsNoLink(t *testing.T) {
	s, root := serve(t, tree{"d/e/f": "", "kept/f": "safe"})
	rig.Must(t, os.Symlink("../kept", root+"/d/link"))
	rig.Must(t, os.Symlink("kept", root+"/link"))
	s.Refused(t, "delete_multiple_files", recursively("d"), "--recursive-delete")
	rig.Local(t, root, "--recursive-delete").OK(t, "delete_multiple_files", recursively("d", "link/"))
	same(t, listing(t, root), "kept kept/f=safe")
}

func TestReadOnlyServerChangesNothing(t *testing.T) {
	s, root := serve(t, tree{"f": "a"}, "--read-only")
	for tool, args := range map[string]rig.Args{
		"write_file": write("f", "b"), "edit_file": replace("f", "a", "b"), "move_file": move("f", "g", false),
		"create_directory": {"path": "d"}, "delete_multiple_files": paths("f"),
	} {
		s.Refused(t, tool, args, "read-only")
	}
	same(t, listing(t, root), "f=a")
}

func TestErrorsNameTheFlagOrTheToolThatHelps(t *testing.T) {
	s, root := serve(t, tree{".env": "", "d/f.txt": "text", "sub/f.txt": ""}, "--max-file-size", "1KiB", "--scan-root", "/usr")
	s.Refused(t, "read_multiple_files", paths(".env", "d", "../x", `C:\x`), "with --hide '!GLOB'.", "directory_tree lists", "another --root.", "list_allowed_directories shows")
	s.Refused(t, "write_file", write(".mcp.json", ""), "with --protect '!GLOB'.")
	s.Refused(t, "write_file", write("new/", ""), "or use create_directory.")
	s.Refused(t, "write_file", write("f", kib(2)), "raise --max-file-size.")
	s.Refused(t, "edit_file", replace("d/f.txt", "", "x"), "use write_file with mode append.")
	s.Refused(t, "delete_multiple_files", recursively("d"), "with --recursive-delete.")
	s.Refused(t, "git_status", rig.Args{"cwd": "gone"}, "search_files finds")
	s.Refused(t, "optimize_workspace_context", nil, "what --scan-root or CONTEXT_GUARD_ALLOWED_ROOTS allows")
	for _, command := range []string{"stdio", "doctor"} {
		rig.Contains(t, rig.Run(t, rig.Command(t, root, command, "--hide", "[a")).Stderr, `--hide "[a" is not a valid glob`)
	}
}

func TestAWriteDoesNotStoreReplacementCharactersOverOtherBytes(t *testing.T) {
	latin1 := strings.Repeat("plain\n", 200_000) + "caf\xe9\n"
	s, root := serve(t, tree{"latin1": latin1, "utf8": "\uFFFD\n"})
	for _, tool := range []string{"write_file", "write"} {
		s.Refused(t, tool, write("latin1", "caf\uFFFD\n"), "not UTF-8", "edit_file")
	}
	rig.Holds(t, root+"/latin1", latin1)
	s.OK(t, "write_file", write("latin1", "café\n"))
	s.OK(t, "write_file", write("utf8", "\uFFFD\uFFFD\n"))
}

func TestTheDiffOfALongLineShowsEveryChange(t *testing.T) {
	line := numbered("é%d,", 100_000, 170_000)
	s, _ := serve(t, tree{"f": line + "\n" + line + "first;" + line + "second;" + line + "\n"})
	reply := s.OK(t, "edit_file", rig.Args{"path": "f", "edits": []rig.Args{
		{"oldText": "first", "newText": "1st"},
		{"oldText": line + "second;" + line, "newText": line + "2nd;" + line},
	}})
	rig.Contains(t, reply.String(), "é170000,first;é100000", "é170000,1st;é100000", "é170000,second;é100000", "é170000,2nd;é100000", "around their changes")
	if len(reply.Text) > 4000 || strings.Contains(reply.Text, "\uFFFD") {
		t.Errorf("the diff is %s", reply.Text)
	}
	reply = s.OK(t, "edit_file", rig.Args{"path": "f", "edits": []rig.Args{{"oldText": "é10", "newText": "X", "replaceAll": true}}})
	rig.Contains(t, reply.Text, "\n-é100000,", "\n+X0000,")
}
