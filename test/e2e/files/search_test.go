package files_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"bulkhead/test/rig"
)

func project() tree {
	return tree{
		".gitignore": "\uFEFFgen/\r\n*.tmp\r\n", ".github/ci.yml": "run: Main\n", ".git/config": "Main\n", "Main.go": "package main\n\nfunc Main() {}\n// end\n",
		"src/main_test.go": "Main()\n", "src/[id].tsx": "", "src/deep/er/x.ts": "", "gen/main.go": "Main\n", "main.tmp": "Main\n", "logo.bin": "\x00Main\n",
	}
}

func TestSearchFilesTakesAPartOfANameOrAGlob(t *testing.T) {
	s, root := serve(t, project())
	for _, c := range []struct {
		args rig.Args
		want string
	}{
		{rig.Args{"pattern": "MAIN"}, "Main.go src/main_test.go"},
		{rig.Args{"pattern": "main", "includeIgnored": true}, "Main.go gen/main.go main.tmp src/main_test.go"},
		{rig.Args{"pattern": "main", "path": "gen"}, "gen/main.go"},
		{rig.Args{"pattern": "*.{yml,ts}"}, ".github/ci.yml src/deep/er/x.ts"},
		{rig.Args{"pattern": "src/*"}, "src/[id].tsx src/deep src/main_test.go"},
		{rig.Args{"pattern": root + "/*.go"}, "Main.go"},
		{rig.Args{"pattern": "src/**/*.ts", "path": "src"}, "src/deep/er/x.ts"},
		{rig.Args{"pattern": "*.yml, *.ts", "excludePatterns": []string{root + "/src"}}, ".github/ci.yml"},
		{rig.Args{"pattern": "[id].tsx"}, "src/[id].tsx"},
		{rig.Args{"pattern": "deep/er/"}, "src/deep/er/x.ts"},
		{rig.Args{"pattern": "**/*.go", "excludePatterns": []string{"src"}}, "Main.go"},
	} {
		same(t, s.OK(t, "search_files", c.args).String(), root+"/"+strings.ReplaceAll(c.want, " ", "\n"+root+"/"))
	}
	s.Refused(t, "search_files", rig.Args{"path": ".", "pattern": "{a"}, "not a valid glob")
	s.Refused(t, "search_files", rig.Args{"path": "gone", "pattern": "a"}, "NOT_FOUND")
}

func TestSearchContentGivesPathLineAndText(t *testing.T) {
	s, _ := serve(t, project())
	for want, args := range map[string]rig.Args{
		".github/ci.yml:1:run: Main\nMain.go:3:func Main() {}\nsrc/main_test.go:1:Main()": {"pattern": "Main"},
		"Main.go-2-\nMain.go:3:func Main() {}\nMain.go-4-// end":                          {"pattern": `\w+\(\) {`, "context": 1},
		"Main.go:1:package main\nMain.go:3:func Main() {}":                                {"pattern": "MAIN", "ignoreCase": true, "path": "Main.go"},
		"Main.go:3:func Main() {}":                                                        {"pattern": "Main(", "literal": true, "glob": "!*_test.go"},
		"src/main_test.go:1:Main()":                                                       {"pattern": "Main", "glob": "{src,lib}"},
		"gen/main.go:1:Main":                                                              {"pattern": "^Main$", "glob": "*.go", "includeIgnored": true},
	} {
		same(t, s.OK(t, "search_content", args).String(), want)
	}
	s.Refused(t, "search_content", rig.Args{"pattern": "Main("}, "INVALID_ARGUMENT", "literal")
	s.Refused(t, "search_content", rig.Args{"pattern": `a\nb`}, "line break")
	s.Refused(t, "search_content", rig.Args{"pattern": "Main", "path": "logo.bin"}, "binary")
}

func TestSearchContentSaysWhenItsGlobSelectsNoFile(t *testing.T) {
	s, _ := serve(t, project())
	for glob, none := range map[string]bool{"*.rs": true, "deep/*.ts": true, "*.tmp": true, "*.go": false} {
		if reply := s.OK(t, "search_content", rig.Args{"pattern": "absent", "glob": glob}).String(); strings.Contains(reply, "selects none") != none {
			t.Errorf("for %s the reply is: %s", glob, reply)
		}
	}
}

type node struct {
	Name, Type, Truncated string
	Children              []node
}

func TestTreeMarksEveryDirectoryThatItDoesNotShow(t *testing.T) {
	s, root := serve(t, tree{".gitignore": "gen\n", "gen/x": "", "src/a.go": "", "src/deep/b.go": ""})
	rig.Must(t, os.Mkdir(root+"/empty", 0o755))
	rig.Must(t, os.Symlink("src", root+"/link"))
	same(t, s.OK(t, "directory_tree", rig.Args{"path": "."}).String(), `[{"name":".gitignore","type":"file"},{"name":"empty","type":"directory","children":[]},`+
		`{"name":"gen","type":"directory","truncated":"ignored"},{"name":"link","type":"directory","truncated":"symlink"},`+
		`{"name":"src","type":"directory","children":[{"name":"a.go","type":"file"},{"name":"deep","type":"directory","truncated":"depth limit"}]}]`)
	same(t, s.OK(t, "directory_tree", rig.Args{"path": "gen", "depth": 0}).String(), `[{"name":"x","type":"file"}]`)
}

// pages follows a tool's cut replies to their end.
func pages(t *testing.T, s *rig.Session, tool string, args rig.Args) (texts []string) {
	t.Helper()
	for {
		reply := s.OK(t, tool, args)
		texts = append(texts, reply.Text)
		_, after, more := strings.Cut(strings.Join(reply.Notices, "\n"), "after=")
		if !more {
			return texts
		}
		args["after"] = rig.JSON[string](t, after)
	}
}

func TestCutListsContinueWithNothingLostOrRepeated(t *testing.T) {
	files := tree{"a/first": "", "z/last": ""}
	for i := 100; i < 400; i++ {
		files[fmt.Sprintf("many/n\n%d", i)] = "hit\nhit\n"
	}
	s, root := serve(t, files, "--max-reply", "2KiB")
	same(t, strings.Join(pages(t, s, "search_files", rig.Args{"path": "many", "pattern": "n"}), "\n")+"\n", numbered(`"`+root+`/many/n\n%d"`+"\n", 100, 399))
	same(t, strings.Join(pages(t, s, "search_content", rig.Args{"pattern": "hit"}), "\n")+"\n",
		numbered(`"many/n\n%[1]d":1:hit`+"\n"+`"many/n\n%[1]d":2:hit`+"\n", 100, 399))
	var names strings.Builder
	for _, page := range pages(t, s, "directory_tree", rig.Args{"path": "many"}) {
		for _, n := range rig.JSON[[]node](t, page) {
			names.WriteString(n.Name)
		}
	}
	same(t, names.String(), numbered("n\n%d", 100, 399))

	top := rig.JSON[[]node](t, s.OK(t, "directory_tree", rig.Args{"path": "."}).Text)
	same(t, fmt.Sprint(top[0], top[1].Truncated, top[2]), "{a directory  [{first file  []}]}reply limit{z directory reply limit []}")
}

func TestIgnoredFolderIsNeverOpened(t *testing.T) {
	s, root := serve(t, tree{".gitignore": "deps/\n", "deps/f": "word"})
	watch, err := syscall.InotifyInit1(syscall.IN_NONBLOCK | syscall.IN_CLOEXEC)
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, syscall.Close(watch)) })
	_, err = syscall.InotifyAddWatch(watch, root+"/deps", syscall.IN_OPEN)
	rig.Must(t, err)
	opened := func() bool {
		_, err := syscall.Read(watch, make([]byte, 4096))
		return !errors.Is(err, syscall.EAGAIN)
	}
	s.OK(t, "search_content", rig.Args{"pattern": "word"})
	s.OK(t, "search_files", rig.Args{"path": ".", "pattern": "f"})
	s.OK(t, "directory_tree", rig.Args{"path": ".", "depth": 5})
	s.OK(t, "optimize_workspace_context", rig.Args{"workspace_path": "."})
	if opened() {
		t.Error("the ignored folder was opened")
	}
	if s.OK(t, "search_content", rig.Args{"pattern": "word", "includeIgnored": true}); !opened() {
		t.Error("the watch did not notice a search that does open it")
	}
}
