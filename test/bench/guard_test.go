package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"bulkhead/internal/contract"
	"bulkhead/test/e2e/memory/loads"
	"bulkhead/test/rig"
)

// script times a script in a container, which must succeed.
func script(b *testing.B, c *rig.Container, name, text string, guarded bool) Contender {
	argv := []string{"bash", "-c", text}
	if guarded {
		argv = append([]string{"bulkhead", "run", "--"}, argv...)
	}
	return Timed(name, 1, func() { rig.Output(b, c.Command(argv...)) })
}

func BenchmarkGuardPacedBuild(b *testing.B) {
	for _, build := range append(loads.Builds(), loads.SlowBuilds()...) {
		b.Run(build.Name, func(b *testing.B) { pacedBuild(b, build) })
	}
}

func pacedBuild(b *testing.B, build loads.Build) {
	c := build.Container(b)
	first := Timed("guarded, 8 jobs, first run", 1, func() { // A new state directory knows nothing of the load.
		c.Sh(b, "bulkhead run --state-dir $(mktemp -d) -- bash -c "+contract.ShellLine([]string{build.Command(8)}))
	})
	contenders := []Contender{first, script(b, c, "guarded, 8 jobs, again", build.Command(8), true)}
	for jobs := min(2, build.Fits); jobs <= build.Fits; jobs++ {
		contenders = append(contenders, script(b, c, fmt.Sprintf("unguarded, %d", jobs), build.Command(jobs), false))
	}
	Compare(b, fmt.Sprintf("%s under %s, beside the most parallelism that fits", build.Name, build.Memory), Milliseconds, 7, contenders...)
	if kills := c.Sh(b, loads.KernelKills); kills != "0" {
		b.Errorf("the kernel killed %s processes", kills)
	}
	loads.CheckKilledUnguarded(b, c, build.Command(8))
}

// BenchmarkGuardSecondRun checks the projects that are too slow for CI.
func BenchmarkGuardSecondRun(b *testing.B) {
	for _, project := range loads.OversizedProjects() {
		b.Run(project.Name, func(b *testing.B) { project.Check(b) })
	}
}

// BenchmarkGuardRealSuites runs the tests of three modules that Bulkhead depends on, which fit.
// A failure in either contender ends the comparison.
func BenchmarkGuardRealSuites(b *testing.B) {
	for _, suite := range []struct {
		module, pkg string
		repeats     int // makes a run last a few seconds
	}{{"golang.org/x/text", "cases", 40}, {"golang.org/x/crypto", "bcrypt", 2}, {"golang.org/x/net", "html", 8}} {
		name := suite.module + "/" + suite.pkg
		dir := rig.Output(b, exec.Command("go", "list", "-m", "-f", "{{.Dir}}", suite.module)) + "/" + suite.pkg
		binary := filepath.Join(b.TempDir(), "suite")
		build := exec.Command("go", "test", "-c", "-o", binary, name)
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		rig.Output(b, build)
		c := loads.Container(b, rig.Debian(b), "2g", nil, "--volume="+binary+":/suite:ro", "--volume="+dir+":/source:ro")
		// Each repeat is a new process, since not every suite passes twice in one.
		run := fmt.Sprintf("cd /source && for i in $(seq %d); do /suite || exit; done", suite.repeats)
		for _, beside := range []string{"alone", "beside busy processes"} {
			if beside != "alone" {
				c.Sh(b, "for i in $(seq $(nproc)); do load -work 1h >/dev/null 2>&1 & done")
			}
			Compare(b, name+" under 2g, "+beside, Milliseconds, 5, script(b, c, "guarded", run, true), script(b, c, "unguarded", run, false))
		}
		c.Sh(b, "pkill -x load")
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
			rig.Must(b, err)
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
