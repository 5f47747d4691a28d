package files_test

import (
	"os/exec"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func gitInit(t *testing.T, root string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Apt(t, "git", "git"), "init", root)
	cmd.Env = rig.Environment(t)
	rig.Output(t, cmd)
}

func TestAPatternAlsoMatchesTheNameThatItSpells(t *testing.T) {
	files := tree{"app/[id]/page.tsx": "hit\n", "app/i/page.tsx": "hit\n", "app/x/page.tsx": "hit\n"}
	s, root := serve(t, files)
	const spelt, other = "app/[id]/page.tsx:1:hit\napp/i/page.tsx:1:hit", "app/x/page.tsx:1:hit"
	for glob, want := range map[string]string{"app/[id]/**": spelt, "**/[id]/*.{ts,tsx}": spelt, root + "/app/[id]": spelt, "!app/[id]/**": other} {
		same(t, s.OK(t, "search_content", rig.Args{"pattern": "hit", "glob": glob}).String(), want)
	}
	same(t, s.OK(t, "search_files", rig.Args{"pattern": "app/[id]/*.tsx"}).Text, root+"/app/[id]/page.tsx\n"+root+"/app/i/page.tsx")
	same(t, s.OK(t, "search_files", rig.Args{"pattern": "page", "excludePatterns": "[id]"}).Text, root+"/app/x/page.tsx")
	gitInit(t, root)
	same(t, strings.TrimSpace(s.OK(t, "git_add", rig.Args{"files": "app/[id]/*.tsx"}).Text), "add 'app/[id]/page.tsx'")

	s, _ = serve(t, files, "--hide", "app/[id]/**")
	s.Refused(t, "read_multiple_files", paths("app/[id]/page.tsx"), "HIDDEN")
}

func TestANameThatOnlyLooksTheSameMeansTheExistingOne(t *testing.T) {
	for _, c := range []struct{ onDisk, typed, shown string }{
		{"cafe\u0301.txt", "caf\u00e9.txt", `cafe\u0301.txt`},
		{"caf\u00e9.txt", "cafe\u0301.txt", `caf\u00e9.txt`},
		{"at 9.41\u202fAM", "at 9.41 AM", `at 9.41\u202fAM`},
		{"\u200bnotes", "notes", `\u200bnotes`},
		{"notes ", "notes", `notes "`},
	} {
		s, root := serve(t, tree{c.onDisk: "old\n", "other": ""})
		rig.Contains(t, s.OK(t, "read_multiple_files", paths(c.typed)).String(), "old", c.shown)
		rig.Contains(t, s.OK(t, "read", rig.Args{"path": c.typed}).String(), "old", c.shown)
		rig.Contains(t, s.OK(t, "get_file_info", rig.Args{"path": c.typed}).Text, "size: 4")
		rig.Contains(t, s.OK(t, "search_files", rig.Args{"pattern": c.typed}).Text, root)
		rig.Contains(t, s.OK(t, "search_content", rig.Args{"pattern": "old", "glob": c.typed + "*"}).Text, ":1:old")
		rig.Contains(t, s.OK(t, "edit_file", replace(c.typed, "old", "new")).String(), c.shown)

		s.Refused(t, "write_file", write(c.typed, "twin"), "ALREADY_EXISTS", c.shown)
		s.Refused(t, "write", write(c.typed, "twin"), "ALREADY_EXISTS", c.shown)
		s.Refused(t, "move_file", move("other", c.typed, true), "ALREADY_EXISTS", c.shown)
		s.Refused(t, "create_directory", rig.Args{"path": c.typed}, "ALREADY_EXISTS")
		s.Refused(t, "delete_multiple_files", paths(c.typed), "NOT_FOUND", c.shown)
		s.OK(t, "delete_multiple_files", paths("other"))
		same(t, listing(t, root), c.onDisk+"=new\n")

		s.OK(t, "move_file", move(c.typed, c.typed, false))
		same(t, listing(t, root), c.typed+"=new\n")
	}
}

func TestADirectoryGetsNoTwinAndTwinsAreNotGuessedBetween(t *testing.T) {
	s, root := serve(t, tree{"re\u0301sume\u0301/a": ""})
	rig.Contains(t, s.OK(t, "write_file", write("r\u00e9sum\u00e9/b", "")).String(), `re\u0301sume\u0301/b`)
	same(t, listing(t, root), "re\u0301sume\u0301 re\u0301sume\u0301/a= re\u0301sume\u0301/b=")

	s, root = serve(t, tree{"a\u00a0b": "", "a\u202fb": "", ".env": "secret", "e\u0301": ""})
	s.Refused(t, "write_file", write("a b", ""), `"a\u00a0b"`, `"a\u202fb"`)
	s.Refused(t, "read_multiple_files", paths(".env "), "HIDDEN")
	gitInit(t, root)
	rig.Contains(t, s.OK(t, "git_add", rig.Args{"files": "\u00e9"}).String(), "add '", `e\u0301`)
}

func TestALongPathIsToldApartFromALongName(t *testing.T) {
	s, _ := serve(t, nil)
	deep := strings.Repeat("d/", 2040) + "f"
	for tool, args := range map[string]rig.Args{"write_file": write(deep, ""), "create_directory": {"path": deep}, "read_multiple_files": paths(deep)} {
		s.Refused(t, tool, args, "the whole path", "under 4096 bytes")
	}
	s.Refused(t, "write_file", write(strings.Repeat("n", 256), ""), "each name within 255 bytes")
}
