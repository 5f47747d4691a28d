package git

import (
	"maps"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots/rootstest"
)

func TestReadingWritesNothingToTheRepository(t *testing.T) {
	for _, planning := range []bool{false, true} {
		f := newFixture(t, `echo two >b.txt; echo secret >.env; git add .; git commit -qm second
			echo changed >a.txt; touch -t 200101010000 b.txt .env`)
		if f.call.Planning = planning; planning {
			f.sh("echo '* diff=d' >.gitattributes; git config diff.d.textconv cat; git config diff.d.cachetextconv true")
		}
		before := rootstest.Read(t, f.dir)
		f.ok(f.Status(f.ctx, f.call, true))
		f.ok(f.Log(f.ctx, f.call, "-p"))
		f.ok(f.Diff(f.ctx, f.call, Diff{Staged: true}))
		for _, diff := range []Diff{{}, {Revisions: []string{"HEAD"}}} {
			// Files that were only touched are neither shown nor counted as hidden.
			if got := f.ok(f.Diff(f.ctx, f.call, diff)); !strings.HasSuffix(got, "+changed\n") || strings.Count(got, "diff --git") != 1 {
				t.Errorf("%+v gives:\n%s", diff, got)
			}
		}
		if !maps.Equal(before, rootstest.Read(t, f.dir)) {
			t.Errorf("the repository has changed; planning is %v", planning)
		}
	}
}

func TestARunThatIsEndedEarlyLeavesNoWarning(t *testing.T) {
	f := newFixture(t, "git config alias.endless '!echo cannot read .env >&2; yes'")
	got := f.ok(f.inRepository(f.ctx, f.call, reading, func(s *session) (string, error) {
		return "the start", s.stream(&page{room: 10}, "endless")
	}))
	if strings.Contains(got, ".env") {
		t.Error(got)
	}
}

func TestADiffGivesTheReasonWhyGitCannotOpenTheRepository(t *testing.T) {
	f := newFixture(t, "rm -r .git/objects")
	_, err := f.Diff(f.ctx, f.call, Diff{})
	expectFault(t, err, Failed, "not a git repository")
	if strings.Contains(err.Error(), "usage") {
		t.Error(err)
	}
}

func TestNamesAreReadFromAStatusLine(t *testing.T) {
	for line, want := range map[string]string{
		"## main\n":                    "",
		" M a.txt\n":                   "a.txt",
		"?? dir/\n":                    "dir",
		"R  old -> new\n":              "old|new",
		`R  "a -> b" -> "c\td"` + "\n": "a -> b|c\td",
	} {
		if got := strings.Join(namesIn(line), "|"); got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestALogOptionIsAllowedOnlyByNameAndKeepsItsValue(t *testing.T) {
	f := newFixture(t, "git commit -q --allow-empty -m --output=x")
	expectText(t, f.ok(f.Log(f.ctx, f.call, "--format=%s --grep --output=x")), "--output=x")
	for _, args := range []string{"--output=x", "--outp=x", "-L1,2:a.txt", "HEAD:a.txt", "--grep"} {
		if _, err := f.Log(f.ctx, f.call, args); err == nil || strings.Contains(err.Error(), "exit code") {
			t.Errorf("%s reached git: %v", args, err)
		}
	}
}
