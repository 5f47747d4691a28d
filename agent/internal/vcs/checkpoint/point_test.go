package checkpoint

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/internal/fault"
)

func (a *agent) mark(name string) {
	a.t.Helper()
	_, err := a.Mark(a.t.Context(), name, false)
	rootstest.Must(a.t, err)
}

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2026, 3, 2, 10, 0, 0, 0, time.FixedZone("", 3600))
	for written, ago := range map[string]time.Duration{
		"20m": 20 * time.Minute, "2h ago": 2 * time.Hour, "9:30": 30 * time.Minute, "09:59:30": 30 * time.Second, "23:00": 11 * time.Hour,
		"2026-03-02": 10 * time.Hour, "2026-03-02 09:00": time.Hour, "2026-03-02 09:00:00": time.Hour, "2026-03-02T08:00:00Z": time.Hour,
	} {
		if at, ok := parseTime(written, now); !ok || now.Sub(at) != ago {
			t.Errorf("%q is read as %v", written, at)
		}
	}
}

func TestAPointIsAnIDATimeOrAMark(t *testing.T) {
	a := newAgent(t, layout{"a": "0"}, Options{})
	for i := 1; i <= 3; i++ {
		rootstest.Must(t, a.MarkClient("../My Client"))
		a.write("a", fmt.Sprint(i))
		a.mark(fmt.Sprint("v", i))
		step, changes, err := a.readStep(i)
		step.Time = time.Now().Add(time.Duration(i-4) * time.Hour)
		rootstest.Must(t, err)
		rootstest.Must(t, a.writeStep(step, changes))
	}
	for point, want := range map[Point][]int{"": {1, 2, 3}, "0": {1, 2, 3}, "1": {2, 3}, "v1": {2, 3}, "My-Client@1": {2, 3}, "My-Client": {3}, "90m": {3}, "9h": {1, 2, 3}} {
		changes, err := a.Changes(t.Context(), point, nil)
		rootstest.Must(t, err)
		if got := changes.Files[0].Steps; !slices.Equal(got, want) {
			t.Errorf("since %q, the steps are %v", point, got)
		}
	}
	says(t, a.refused(Request{To: "v9"}, fault.NotFound), "no checkpoint, time or mark", "v3")
	says(t, a.refused(Request{To: "9"}, fault.NotFound), "no checkpoint 9")
	says(t, a.refused(Request{To: "v3"}, fault.NotFound), "nothing to undo")
	a.refused(Request{To: "v1", Only: true}, fault.InvalidArgument)
	for name, code := range map[string]fault.Code{"v1": Conflict, "": fault.InvalidArgument, "12": fault.InvalidArgument, "a/b": fault.InvalidArgument} {
		if _, err := a.Mark(t.Context(), name, false); fault.CodeOf(err) != code {
			t.Errorf("the name %q gave %v", name, err)
		}
	}
	a.undo(Request{To: "v1"})
	a.wantLayout(layout{"a": "1"})
}

func TestAMarkDividesTheChangesOfARunningJob(t *testing.T) {
	a := newAgent(t, nil, Options{})
	end := a.job("build")
	a.sh("touch early")
	a.twin().mark("half")
	a.sh("touch late")
	end()
	a.undo(Request{To: "half"})
	a.wantLayout(layout{"early": ""})
}

func TestOnlyTheNewestMarksOfClientsAreKept(t *testing.T) {
	a := newAgent(t, nil, Options{})
	a.mark("mine")
	for i := range maxClientMarks + 5 {
		rootstest.Must(t, a.MarkClient(fmt.Sprint("c", i)))
	}
	if marks := a.Marks(); len(marks) != maxClientMarks+1 || marks[maxClientMarks].Name != "mine" {
		t.Errorf("the marks are %v", marks)
	}
}
