package shell

import (
	"slices"
	"strings"
	"testing"
)

// The forms are those of bash 5.2, of older versions of bash, and of dash.
func TestStatementsAreSplitOnlyOutsideQuotes(t *testing.T) {
	want := []string{
		`declare -x A=$'it\'s\n'`,
		"declare -x B=\"one\ndeclare -x C=\\\"'\\\\\"",
		"declare -a D='([0]=\"a\n\")'",
		`declare -- E`,
		"export F='$'\"'\"'\n\\'",
		"alias g='echo $'\\''\n\\'",
		"alias -- -='cd -'",
	}
	got := slices.Collect(statements(strings.Join(want, "\n") + "\n"))
	if !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
	for i, name := range []string{"A", "B", "D", "E", "F", "g", "-"} {
		if definedBy(got[i]) != name {
			t.Errorf("%q defines %q", got[i], definedBy(got[i]))
		}
	}
}

func TestADumpThatIsCutShortIsIgnored(t *testing.T) {
	const dump = "/work\n\x00declare -x A=\"1\"\n\x00f () \n{ \n    :\n}\n\x00alias l='ls'\n\x00"
	for end := range len(dump) {
		if s, _ := parseDump(dump[:end]); s != nil {
			t.Errorf("%q gave %v", dump[:end], s)
		}
	}
	if s, rest := parseDump(dump + "next"); s == nil || s.dir != "/work" || len(s.definitions) != 3 || rest != "next" {
		t.Errorf("got %v and %q", s, rest)
	}
}

func TestAFullSessionStillTakesSmallChangesAndRemovals(t *testing.T) {
	large := strings.Repeat("x", maxState*2/3)
	a, b, small := name{function, "a"}, name{function, "b"}, name{variable, "small"}
	s := state{definitions: map[name]string{a: large}}
	before := &state{definitions: map[name]string{a: large}}
	if dropped := s.apply(before, &state{definitions: map[name]string{a: large, b: large, small: "1"}}); !slices.Equal(dropped, []string{"b"}) || s.definitions[small] != "1" {
		t.Errorf("%q were dropped", dropped)
	}
	if dropped := s.apply(before, &state{definitions: map[name]string{b: large}}); dropped != nil || s.definitions[a] != "" || s.definitions[b] != large {
		t.Errorf("after a removal, %q were dropped", dropped)
	}
}
