// Package loads holds the containers and the workloads that the memory guard's
// tests and benchmarks share.
package loads

import (
	"fmt"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// Generator returns the load generator, which is `load` in a container.
func Generator(t testing.TB) string {
	t.Helper()
	return rig.Program(t, "test/e2e/memory/load")
}

// Container starts a container as a stock dev container is: an ordinary user,
// no capabilities and a read-only cgroup mount. Its workspace holds files.
func Container(t testing.TB, image rig.Image, memory string, files map[string]string, flags ...string) *rig.Container {
	t.Helper()
	return rig.Start(t, rig.Spec{
		Image: image, Memory: memory, User: "1000:1000", Workspace: rig.Tree(t, files),
		// The larger share keeps other tests from starving the guard.
		Flags: append([]string{"--cpu-shares=4096", "--cap-drop=ALL", "--init", "--volume", Generator(t) + ":/usr/local/bin/load:ro"}, flags...),
	})
}

// AwaitReady waits until a load that was given `-ready /tmp/ready` has reached its size.
func AwaitReady(t testing.TB, c *rig.Container) {
	t.Helper()
	rig.Wait(t, "the load to reach its size", func() error { return c.Command("test", "-e", "/tmp/ready").Run() })
}

// Workers is a script that runs n copies of a command at once, and fails if any does.
func Workers(n int, command string) string {
	return fmt.Sprintf(`pids=; for i in $(seq %d); do %s & pids="$pids $!"; done; failed=0; for p in $pids; do wait $p || failed=$?; done; exit $failed`, n, command)
}

// Pipeline is three stages that grow together to 100 MiB each.
const Pipeline = "load -mib 100 -pipe source | load -mib 100 -pipe relay | load -mib 100 -pipe sink -work 2s"

// cPlusPlus is a project of n files, each of which takes g++ about 130 MiB.
func cPlusPlus(n int) map[string]string {
	files := map[string]string{"Makefile": "all: $(patsubst %.cc,%.o,$(wildcard *.cc))\n"}
	for i := range n {
		files[fmt.Sprintf("unit%d.cc", i)] = fmt.Sprintf(`#include <algorithm>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <unordered_map>
int count%d(const std::vector<std::string>& words) {
	std::map<std::string, int> seen;
	for (const auto& word : words) seen[word]++;
	return seen.size();
}
`, i)
	}
	return files
}

// goModule is a module of n packages that import nothing, so that they all compile
// at once, each in about 50 MiB.
func goModule(n int) map[string]string {
	files := map[string]string{"go.mod": "module load\n\ngo 1.22\n"}
	for i := range n {
		var source strings.Builder
		fmt.Fprintf(&source, "package p%d\n", i)
		for f := range 500 {
			fmt.Fprintf(&source, "func F%[1]d(s []int, m map[int]int) (n int) { for i, v := range s { if v > %[1]d { m[i] += v } else { n += m[v] * i } }; return n }\n", f)
		}
		files[fmt.Sprintf("p%d/p.go", i)] = source.String()
	}
	return files
}

// KernelKills is a script that prints the container's count, on either cgroup version.
const KernelKills = `cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null | sed -n 's/^oom_kill //p'`

// Build is a project that fails with eight jobs under its memory limit.
type Build struct {
	Name, Memory string
	// Advice is how its tool spells the number of jobs.
	Advice string
	// Fits is the most jobs that do fit.
	Fits int

	command  string
	programs []string
	files    map[string]string
}

// Builds returns one for make and one for go.
func Builds() []Build {
	return []Build{
		{"make", "512m", "make -j", 3, "make -B -s -j%d", []string{"make", "g++"}, cPlusPlus(8)},
		{"go", "200m", "go -p ", 2, "GOCACHE=$(mktemp -d) GOTOOLCHAIN=local GOPROXY=off go build -p %d ./...", []string{"go"}, goModule(8)},
	}
}

// Command builds the project from scratch.
func (b Build) Command(jobs int) string { return fmt.Sprintf(b.command, jobs) }

// Container holds the project and its compiler.
func (b Build) Container(t testing.TB) *rig.Container {
	t.Helper()
	image := rig.Compilers(t, b.programs...)
	// The first container to read the compiler is charged for its pages. At its limit, it would drop
	// and read them again for minutes before the kernel killed anything. So one with room goes first.
	Container(t, image, "4g", b.files).Sh(t, b.Command(2))
	return Container(t, image, b.Memory, b.files)
}
