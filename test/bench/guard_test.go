package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

// script times a script in a container, which must succeed. Each `bulkhead run`
// starts knowing nothing of the load, which is the guard's worst case.
func script(b *testing.B, c *rig.Container, name, text string, guarded bool) Contender {
	argv := []string{"bash", "-c", text}
	if guarded {
		argv = append([]string{"bulkhead", "run", "--"}, argv...)
	}
	return Timed(name, 1, func() { rig.Output(b, c.Command(argv...)) })
}

func BenchmarkGuardPacedBuild(b *testing.B) {
	for _, build := range loads.Builds() {
		c := build.Container(b)
		contenders := []Contender{script(b, c, "guarded, 8 jobs", build.Command(8), true)}
		for jobs := 1; jobs <= build.Fits; jobs++ {
			contenders = append(contenders, script(b, c, fmt.Sprintf("unguarded, %d", jobs), build.Command(jobs), false))
		}
		Compare(b, fmt.Sprintf("%s under %s, beside each parallelism that fits", build.Name, build.Memory), Milliseconds, 9, contenders...)
	}
}

func BenchmarkGuardLoadsThatFit(b *testing.B) {
	c := loads.Container(b, rig.Debian(b), "512m", nil)
	for _, load := range []struct{ title, text string }{
		{"Eight busy workers of 40 MiB", loads.Workers(8, "load -mib 40 -work 1s")},
		{"Eight sleeping workers of 40 MiB", loads.Workers(8, "load -mib 40 -hold 2s")},
		{"A pipeline of three 100 MiB stages", loads.Pipeline},
	} {
		Compare(b, load.title+" under 512m", Milliseconds, 5, script(b, c, "guarded", load.text, true), script(b, c, "unguarded", load.text, false))
	}
}

func BenchmarkGuardCPU(b *testing.B) {
	const window = 3 * time.Second
	usage := func(name, memory, command string) Contender {
		c := loads.Container(b, rig.Debian(b), memory, nil)
		session := c.Stdio(b, "--shell", "--checkpoints=false")
		session.OK(b, "shell_exec", rig.Args{"command": command, "background": true})
		nanoseconds := func() float64 {
			n, err := strconv.ParseFloat(c.Sh(b, `n=0; for f in /proc/$(pgrep -ox bulkhead)/task/*/schedstat; do read ran _ <$f; n=$((n+ran)); done; echo $n`), 64)
			must(b, err)
			return n
		}
		return Contender{name, func() float64 {
			before, start := nanoseconds(), time.Now()
			time.Sleep(window)
			return 100 * (nanoseconds() - before) / float64(time.Since(start))
		}}
	}
	Compare(b, "The agent's use of one core", "%", 3,
		usage("a job runs, under 512m", "512m", "load -mib 50 -hold 1h"),
		usage("a job runs, under 4g", "4g", "load -mib 50 -hold 1h"),
		usage("nothing runs", "512m", "true"))
}
