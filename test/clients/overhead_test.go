package clients_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/test/rig"
)

// BenchmarkRunStart measures what hostctl adds to the time until the model has its first tool
// result. The CLI's own share is its time with the same tool on a server that is already local.
func BenchmarkRunStart(b *testing.B) {
	u := newUser(b, claudeCLI)
	script := []scripted{u.cli.mcp("bulkhead", "file_read", rig.Args{"file_path": "greeting.txt"})}
	untilResult := func(argv ...string) time.Duration {
		cmd, began := u.withModel(script, argv...), time.Now()
		rig.Must(b, cmd.Start())
		for !strings.Contains(u.sent(), "hello world") && time.Since(began) < rig.Patience {
			time.Sleep(5 * time.Millisecond)
		}
		took := time.Since(began)
		rig.Must(b, cmd.Wait())
		return took
	}
	server := fmt.Sprintf(`{"mcpServers": {"bulkhead": {"command": %q, "args": ["stdio", "--tools=coding"]}}}`, rig.Agent(b))
	var whole, alone, docker []time.Duration
	for range 7 {
		whole = append(whole, untilResult(u.firstRun("-p", mainPrompt)...))
		u.sh("hostctl delete --force " + u.name)
		alone = append(alone, untilResult("claude", "--tools=", "--setting-sources=", "--strict-mcp-config", "--mcp-config="+server, "--allowedTools=mcp__bulkhead", "-p", mainPrompt))
		image, began := rig.Debian(b).Name, time.Now()
		rig.Docker(b, "run", "--rm", "--pull=never", "--network=none", image, "true")
		docker = append(docker, time.Since(began))
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(whole), "s/hostctl-run")
	b.ReportMetric(median(alone), "s/cli-alone")
	b.ReportMetric(median(docker), "s/docker-run")
	b.ReportMetric((median(whole)-median(alone))/median(docker), "added/docker-run")
}

// BenchmarkCover measures what the cover adds to one of Claude Code's calls. A conversation with
// no call gives the time that the CLI takes to start.
func BenchmarkCover(b *testing.B) {
	const calls, rounds = 30, 5
	c := covered{b, startBox(b, claude).Container, "1000:1000", rig.Work}
	for name, call := range map[string]func(int) scripted{
		"Bash": func(i int) scripted { return bashCall(fmt.Sprint("echo ", i, " >f")) },
		"Write": func(i int) scripted {
			return calling("Write", rig.Args{"file_path": fmt.Sprint("/work/w", i), "content": "x"})
		},
	} {
		var script []scripted
		for i := range calls {
			script = append(script, call(i))
		}
		perCall := func(cli ...string) float64 {
			c.sh("rm -f w*")
			began := time.Now()
			c.converse(nil, cli...)
			empty := time.Since(began)
			c.converse(script, cli...)
			return float64((time.Since(began) - 2*empty).Milliseconds()) / calls
		}
		var plain, wrapped []float64
		for range rounds {
			plain = append(plain, perCall(unattendedClaude...))
			wrapped = append(wrapped, perCall(append([]string{"bulkhead", "wrap"}, unattendedClaude...)...))
		}
		median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[rounds/2] }
		b.ReportMetric(median(plain), "ms/"+name)
		b.ReportMetric(median(wrapped)-median(plain), "ms-added/"+name)
	}
	b.ReportMetric(0, "ns/op")
}
