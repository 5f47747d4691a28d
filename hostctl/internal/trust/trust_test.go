package trust

import (
	"strings"
	"testing"

	"bulkhead/internal/fault"
)

func TestAnAnswerHoldsForOneProjectUntilSomethingIsAdded(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	hook, mount := Finding{"initializeCommand", "make"}, Finding{"mounts", "/"}
	yes, no := func(string, []Finding) bool { return true }, func(string, []Finding) bool { return false }
	for i, step := range []struct {
		project  string
		findings []Finding
		ask      Ask
		allowed  bool
	}{
		{"a", nil, nil, true},
		{"a", []Finding{hook}, nil, false},
		{"a", []Finding{hook}, no, false},
		{"a", []Finding{hook, mount}, yes, true},
		{"a", []Finding{mount}, nil, true},
		{"b", []Finding{mount}, nil, false},
		{"a", []Finding{mount, {"initializeCommand", "make more"}}, nil, false},
	} {
		err := store.Require(step.project, "file", step.findings, step.ask)
		if (err == nil) != step.allowed || (err != nil && fault.CodeOf(err) != Untrusted) {
			t.Errorf("step %d: got %v", i, err)
		}
	}
}

func TestAFindingCannotRewriteTheQuestion(t *testing.T) {
	if shown := (Finding{"mounts", "/\r\x1b[2K\u202eharmless"}).String(); strings.ContainsAny(shown, "\r\x1b\u202e") {
		t.Errorf("shown as %q", shown)
	}
}
