package jobs

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/screen"
)

func TestWhenAJobCountsAsWaitingForInput(t *testing.T) {
	const never, step = time.Duration(-1), 50 * time.Millisecond
	for name, c := range map[string]struct {
		state         inputState
		busy, talking bool
		want          time.Duration
	}{
		"sleeping":                 {state: inputState{}, want: never},
		"reading":                  {state: inputState{blocked: true, nothingElse: true}, want: shortQuiet},
		"reading beside a build":   {state: inputState{blocked: true, nothingElse: true}, busy: true, want: shortQuiet},
		"polling at a prompt":      {state: inputState{blocked: true, prompt: true}, want: promptQuiet},
		"polling":                  {state: inputState{blocked: true}, want: longQuiet},
		"polling while it works":   {state: inputState{blocked: true}, busy: true, want: never},
		"working after some dots":  {state: inputState{blocked: true, prompt: true}, busy: true, want: never},
		"polling while it reports": {state: inputState{blocked: true}, talking: true, want: never},
	} {
		var watch inputWatch
		began, got := time.Now(), never
		for at, active := time.Duration(0), began; at < time.Minute && got == never; at += step {
			if c.busy {
				c.state.cpu += step
			}
			if c.talking && at%time.Second == 0 {
				active = began.Add(at)
			}
			if watch.waiting(c.state, active, began.Add(at)) {
				got = at
			}
		}
		if got != c.want {
			t.Errorf("%s: after %v, want %v", name, got, c.want)
		}
	}
}

func TestReadsGiveEachLineOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, onTerminal := range []bool{false, true} {
		j := &Job{log: newLog(t.TempDir()), done: make(chan struct{})}
		if j.transcript.renderer = screen.NewLines(j.log); onTerminal {
			j.transcript.renderer = screen.NewTerminal(j.log, func([]byte) {})
		}
		for range 200 {
			var want strings.Builder
			for range random.IntN(3 * screen.Rows) {
				line := []string{"", "same", fmt.Sprint(random.Int())}[random.IntN(3)]
				_, _ = io.WriteString(&j.transcript, line+"\r\n")
				want.WriteString(line + "\n")
			}
			_, _ = io.WriteString(&j.transcript, "same\r\n")
			if got := j.ReadNew(1 << 20); got != (Reading{Start: want.String() + "same\n"}) {
				t.Fatalf("got %+v, want %q", got, &want)
			}
		}
		j.transcript.close()
		if rest := j.ReadNew(1 << 20); rest != (Reading{}) {
			t.Errorf("the end repeated %+v", rest)
		}
		j.log.close()
	}
}
