//go:build unix

package devpod

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/program"
	"bulkhead/internal/fault"
)

// through returns a route whose devpod is a script. It can call tunnel, which
// runs the command on this machine.
func through(t *testing.T, limit time.Duration, script string) Route {
	t.Helper()
	const preamble = `#!/bin/sh
for arg; do case $arg in --command=*) command=${arg#--command=} ;; esac; done
tunnel() { sh -c "$command"; }
`
	path := filepath.Join(t.TempDir(), "devpod")
	if err := os.WriteFile(path, []byte(preamble+script), 0o755); err != nil {
		t.Fatal(err)
	}
	return Route{CLI: &CLI{Path: path, Limits: program.Limits{Query: limit}}, ID: "name"}
}

func TestAConnectionIsTriedAgainOnlyIfTheCommandHasNotRun(t *testing.T) {
	for name, c := range map[string]struct {
		first string // what the first devpod does
		lost  bool
	}{
		"it fails at once":       {first: `echo '{"message":"no such workspace","level":"fatal"}' >&2; exit 1`},
		"it loses the exit code": {first: `tunnel 2>&1 | { head -n 1 >&2; cat >/dev/null; }; exit 1`, lost: true},
	} {
		route := through(t, time.Minute, `if mkdir "$0.tried" 2>/dev/null; then `+c.first+`; else tunnel; fi`)
		dir := t.TempDir()
		code, err := route.Run(t.Context(), guest.Command{
			Argv: []string{"sh", "-c", "echo ran >>runs; cat >>runs; exit 42"}, Dir: dir, Stdin: strings.NewReader("input"),
		})
		runs, _ := os.ReadFile(filepath.Join(dir, "runs"))
		if (err != nil) != c.lost || !c.lost && code != 42 || string(runs) != "ran\ninput" {
			t.Errorf("%s: got exit %d, %v, and %q", name, code, err, runs)
		}
	}
}

func TestACommandNeverRunsThroughATunnelThatGivesNothingBack(t *testing.T) {
	dir, open := t.TempDir(), make(chan struct{})
	_, err := through(t, time.Minute, "tunnel >/dev/null 2>&1").
		attempt(t.Context(), guest.Command{Argv: []string{"touch", "ran"}, Dir: dir}, open, 200*time.Millisecond)
	select {
	case <-open:
		t.Error("the attempt counts as connected, so it would not be tried again")
	default:
	}
	if made, _ := os.ReadDir(dir); fault.CodeOf(err) != program.TimedOut || len(made) > 0 {
		t.Errorf("got %v, and the command made %v", err, made)
	}
}

func TestNothingIsLostWithTheLastReadOfDevPodsLog(t *testing.T) {
	route := through(t, time.Minute, `tunnel 2>&1 | { head -n 1; awk '{ s = s $0 "\n" } END { printf "%s", substr(s, 1, length(s) - 32768) }'; } >&2`)
	var stderr strings.Builder
	code, err := route.Run(t.Context(), guest.Command{Argv: []string{"sh", "-c", "echo last words >&2; exit 42"}, Stderr: &stderr})
	if err != nil || code != 42 || stderr.String() != "last words\n" {
		t.Errorf("got exit %d, %v, and %q", code, err, &stderr)
	}
}

func TestATunnelThatNeverConnectsIsGivenUpOn(t *testing.T) {
	_, err := through(t, 100*time.Millisecond, "sleep 600").Run(t.Context(), guest.Command{Argv: []string{"true"}})
	if fault.CodeOf(err) != program.TimedOut {
		t.Errorf("got %v", err)
	}
}

func TestDevPodsOwnFailureIsNoExitCode(t *testing.T) {
	for _, ending := range []string{"exit 1", "sleep 600"} {
		route := through(t, time.Minute, `echo '{"message":"the machine is gone","level":"error"}' >&2; `+ending)
		if _, err := route.Run(t.Context(), guest.Command{Argv: []string{"true"}}); err == nil || !strings.Contains(err.Error(), "the machine is gone") {
			t.Errorf("with %s: got %v", ending, err)
		}
	}
}

func TestAnOptionThatDevPodRepeatsIsMasked(t *testing.T) {
	var progress strings.Builder
	err := through(t, time.Minute, `echo "refused: $*"; exit 1`).CLI.
		AddProvider(t.Context(), "ssh", Options{"A": "sesame", "B": "sesame-street"}, &progress)
	if said := progress.String() + err.Error(); strings.Contains(said, "sesame") || strings.Contains(said, "street") || !strings.Contains(said, "B=***") {
		t.Errorf("got %q", said)
	}
}

func TestAContainerThatHasGoneIsNeitherAwaitedNorTriedAgain(t *testing.T) {
	errGone := errors.New("it was evicted")
	for _, ending := range []string{"exit 1", "sleep 600"} {
		attempts := filepath.Join(t.TempDir(), "attempts")
		route := through(t, 4*time.Second, "echo one >>"+attempts+"; "+ending)
		route.Gone = func(context.Context) error { return errGone }
		_, err := route.Run(t.Context(), guest.Command{Argv: []string{"true"}})
		if made, _ := os.ReadFile(attempts); !errors.Is(err, errGone) || strings.Count(string(made), "one") > 1 {
			t.Errorf("with %s: got %v after the attempts %q", ending, err, made)
		}
	}
}
