package clone

import (
	"strings"
	"testing"

	"bulkhead/internal/fault"
)

func TestAURLIsKeptWithoutItsLogin(t *testing.T) {
	for given, want := range map[string]string{
		"https://git.example.test/team/app.git":          "https://git.example.test/team/app.git",
		"https://me:p@ss@git.example.test/team/app.git/": "https://git.example.test/team/app.git/",
		"https://token@git.example.test/team/app":        "https://git.example.test/team/app",
		"ssh://git:pass@git.example.test:22/team/app":    "ssh://git@git.example.test:22/team/app",
		"git@git.example.test:app.git":                   "git@git.example.test:app.git",
		"git.example.test/team/app":                      "https://git.example.test/team/app",
	} {
		source, err := Parse(given, "")
		if err != nil || source.Origin.URL != want || source.Origin.Project() != "app" || source.Folder != "" {
			t.Errorf("%s: got %+v, %v", given, source.Origin, err)
		}
	}
}

func TestNoSourceOrBranchCanBecomeAFlagOrACommand(t *testing.T) {
	for _, source := range []string{
		"", "--upload-pack=x", "-oProxyCommand=x:y", "ext::sh -c x", "fd::1", "ssh://-oProxyCommand=x/y", "host:-x",
		"ftp://me:secret@host/x", "https://host/a\nb", "no/such/folder", "file:///no/such/folder", `C:\no\such`,
	} {
		if _, err := Parse(source, ""); fault.CodeOf(err) != fault.InvalidArgument || strings.Contains(err.Error(), "secret") {
			t.Errorf("the source %q: got %v", source, err)
		}
	}
	for _, branch := range []string{"-b", "--orphan", "a b", "a..b", "@{-1}", "a@{1}", "a:b", "a*"} {
		if _, err := Parse(t.TempDir(), branch); fault.CodeOf(err) != fault.InvalidArgument {
			t.Errorf("the branch %q: got %v", branch, err)
		}
	}
}
