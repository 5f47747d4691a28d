package memguard

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/procfs"
	"bulkhead/agent/internal/proc/resources/resourcestest"
)

func TestOnlyAnOptionForWorkersCountsAsOne(t *testing.T) {
	for line, want := range map[string]bool{
		"make -j8": true, "pytest -q -n 4": true, "go test -p 2 ./...": true, "ls | xargs -n 1 -P4 gzip": true, "jest --maxWorkers=2": true,
		"pytest -n auto | tail -n 20": false, "npm test | head -n5": false, "npm test -- -p 3000": false, "make -j$(nproc)": false,
	} {
		if got := workersOption.MatchString(line); got != want {
			t.Errorf("%s: %t", line, got)
		}
	}
}

func TestALineThatGivesItsWorkersKeepsItsProcessors(t *testing.T) {
	f := newFixture(t, Options{Pace: true, Needs: Needs(t.TempDir())})
	for line, want := range map[string]int{"make -j8": 0, "make": min(1, runtime.NumCPU()-1)} {
		if err := f.options.Needs.save(line, knowledge{Need: policy.Need{PerCPU: 400 * mib}}); err != nil {
			t.Fatal(err)
		}
		if got := f.Size(SizeRequest{Line: line, Pace: true}).sizes.CPUs; got != want {
			t.Errorf("%s is confined to %d processors", line, got)
		}
	}
}

// stopNode starts a command that runs Node with some arguments, and sees it stopped.
func (f *fixture) stopNode(request SizeRequest, args string) Report {
	f.t.Helper()
	f.process(1, 0, 1, "sh", 1)
	f.process(2, 1, 1, "node", 100)
	resourcestest.Files{fmt.Sprint("proc/", basePID+2, "/cmdline"): args}.Write(f.t, f.root)
	w := f.command(1, request.Line)
	w.command.Sizing = f.Size(request)
	f.setUsed(110)
	f.expect()
	f.process(2, 1, 1, "node", 497)
	f.setUsed(508)
	f.expect("killed 1", "killed 2", "end")
	defer f.setUsed(10)
	return w.Finish(Exit{Code: 137})
}

func TestASmallerHeapIsPromisedOnlyIfItWouldTakeEffect(t *testing.T) {
	for name, c := range map[string]struct {
		request SizeRequest
		args    string
		want    bool
	}{
		"nothing is set":           {want: true},
		"another runtime's is set": {request: SizeRequest{Env: []string{"JAVA_TOOL_OPTIONS=-Xmx1g"}}, want: true},
		"a script sets it":         {args: "node\x00--max-old-space-size=4096\x00"},
		"the line has options":     {request: SizeRequest{Line: "NODE_OPTIONS=--no-warnings npm test"}},
		"the session has options":  {request: SizeRequest{ShellVariables: []string{"NODE_OPTIONS"}}},
	} {
		f := newFixture(t, Options{Pace: true, Needs: Needs(t.TempDir())})
		c.request.Pace = true
		advice := f.stopNode(c.request, c.args).Advice
		if next := f.Size(c.request); strings.Contains(advice, "Run it again") != c.want || (next.sizes.Heap > 0) != c.want {
			t.Errorf("%s: it gets %q after %q", name, next.Env, advice)
		}
	}
}

func TestASizeIsForgottenOnceTheCommandSucceedsInFarLess(t *testing.T) {
	f, request := newFixture(t, Options{Pace: true, Needs: Needs(t.TempDir())}), SizeRequest{Line: "npm test", Pace: true}
	f.stopNode(request, "")
	for _, c := range []struct {
		exit Exit
		kept bool
	}{{Exit{Code: 1, MaxRSS: 50 * mib}, true}, {Exit{MaxRSS: 300 * mib}, true}, {Exit{MaxRSS: 50 * mib}, false}} {
		f.Watch(Command{Line: request.Line, Sizing: f.Size(request), Processes: func() []procfs.Process { return nil }}).Finish(c.exit)
		if kept := f.Size(request).sizes.Heap > 0; kept != c.kept {
			t.Errorf("after %+v, kept is %t", c.exit, kept)
		}
	}
}
