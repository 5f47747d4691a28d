package loads

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// Oversized is a project whose tool sizes a pool or a heap for the machine, and so does not fit
// beside a bystander. Pausing cannot help, since the memory is never given back.
type Oversized struct {
	Name, Command string
	// Passed is in the output of a run that succeeds, and Setting in what the guard says that it set.
	Passed, Setting string
	// Slow keeps it out of CI.
	Slow bool

	memory       string
	bystanderMiB int
	files        map[string]string
	// tools returns the image and the flags that lend it the project's tools.
	tools func(testing.TB) (rig.Image, []string)
}

// Container holds the project, and a bystander that has reached its size.
func (o Oversized) Container(t testing.TB) *rig.Container {
	t.Helper()
	image, flags := o.tools(t)
	c := Container(t, image, o.memory, o.files, flags...)
	c.Sh(t, fmt.Sprintf("load -mib %d -hold 1h -ready /tmp/ready >/dev/null 2>&1 &", o.bystanderMiB))
	AwaitReady(t, c)
	return c
}

// Check runs the project until it passes, which must be by its second run, with a new agent for
// each. It then runs it unguarded, which must end in a kill by the kernel.
func (o Oversized) Check(t testing.TB) {
	t.Helper()
	c := o.Container(t)
	guarded := func() rig.Result { return rig.Run(t, c.Command("bulkhead", "run", "--", "sh", "-c", o.Command)) }
	result := guarded()
	if result.Code != 0 {
		t.Logf("the first run: %s", result.Stderr)
		rig.Contains(t, result.Stderr, "Run it again")
		result = guarded()
		rig.Contains(t, result.Stderr, "it was started with", o.Setting)
	}
	if kills, bystanders := c.Sh(t, KernelKills), c.Sh(t, "pgrep -cx load || true"); result.Code != 0 || kills != "0" || bystanders != "1" {
		t.Fatalf("after %s kills by the kernel, %s bystanders are left: %s", kills, bystanders, result)
	}
	rig.Contains(t, result.Stdout, o.Passed)
	CheckKilledUnguarded(t, c, o.Command)
}

// CheckKilledUnguarded runs a command until the kernel has killed something, and fails if it ends first.
func CheckKilledUnguarded(t testing.TB, c *rig.Container, command string) {
	t.Helper()
	rig.Background(t, c.Command("bash", "-c", "("+command+") >/dev/null 2>&1; touch /tmp/unguarded"))
	rig.Until(t, "a kernel kill", func() bool {
		return c.Sh(t, KernelKills) != "0" || c.Command("test", "-e", "/tmp/unguarded").Run() == nil
	})
	if c.Sh(t, KernelKills) == "0" {
		t.Error("it fits without the guard, so it shows nothing")
	}
}

// OversizedProjects returns one for each of pytest-xdist, Node, Vitest and Java.
func OversizedProjects() []Oversized {
	return []Oversized{
		{
			Name: "pytest-xdist", Command: "python3 -m pytest -q -n auto -p no:cacheprovider", Passed: "8 passed", Setting: "1 of the",
			memory: "512m", bystanderMiB: 100,
			files: map[string]string{"test_it.py": `import pytest
@pytest.fixture(scope="session")
def table(): return b"x" * (220 << 20)
@pytest.mark.parametrize("i", range(8))
def test_it(table, i): assert table[i]
`},
			tools: func(t testing.TB) (rig.Image, []string) {
				rig.Apt(t, "python3-pytest-xdist", "/usr/lib/python3/dist-packages/xdist")
				return rig.Compilers(t, "python3"), nil
			},
		},
		{
			Name: "node", Command: "node build.js", Passed: "built", Setting: "--max-old-space-size",
			// Only under a limit this large does Node let its heap grow to four times what is alive.
			Slow: true, memory: "4g", bystanderMiB: 3020,
			// It keeps 400 MiB alive, and each part for long enough to reach the old generation.
			files: map[string]string{"build.js": `const parts = [];
for (let i = 0; i < 700; i++) parts[i % 100] = new Array(1 << 19).fill(i + 0.5);
console.log("built");`},
			tools: func(t testing.TB) (rig.Image, []string) { return rig.Compilers(t, "node"), nil },
		},
		{
			Name: "vitest", Command: "/opt/node/bin/node --require ./processors.cjs /opt/node_modules/vitest/vitest.mjs run --globals", Passed: "10 passed",
			Setting: "1 of the", Slow: true, memory: "1g", bystanderMiB: 200, files: vitestProject(),
			tools: func(t testing.TB) (rig.Image, []string) {
				node, modules := rig.Conda(t, "nodejs=22", "node"), rig.NPM(t, "vitest@3.2.4", "vitest")
				return rig.Debian(t), []string{
					"--env=OPENSSL_CONF=/dev/null", "--volume=" + filepath.Dir(filepath.Dir(node)) + ":/opt/node:ro",
					"--volume=" + filepath.Dir(filepath.Dir(modules)) + ":/opt/node_modules:ro",
				}
			},
		},
		{
			Name: "java", Command: "/opt/java/bin/java Build.java", Passed: "built", Setting: "-Xmx", Slow: true, memory: "2g", bystanderMiB: 1560,
			files: map[string]string{"Build.java": `class Build { public static void main(String[] args) {
  long[][] parts = new long[1200][];
  for (int i = 0; i < 100000; i++) parts[i % parts.length] = new long[8192];
  System.out.println("built");
} }`},
			tools: func(t testing.TB) (rig.Image, []string) {
				return rig.Debian(t), []string{"--volume=" + filepath.Dir(filepath.Dir(rig.Conda(t, "openjdk=21", "java"))) + ":/opt/java:ro"}
			},
		},
	}
}

// vitestProject has ten test files, each of which holds its memory until every worker has started
// one. Vitest starts a worker for each processor but one, so on a small machine Node is told of
// three processors for each that it may use.
func vitestProject() map[string]string {
	files := map[string]string{"processors.cjs": `const os = require("node:os"), real = os.availableParallelism();
os.availableParallelism = () => Math.min(3 * real, 6);
process.env.WORKERS = os.availableParallelism() - 1;
require("node:module").syncBuiltinESMExports();`}
	for i := range 10 {
		files[fmt.Sprintf("%d.test.mjs", i)] = `import fs from "node:fs";
test("holds its data", async () => {
  const data = Buffer.alloc(170 << 20, 1), started = "/tmp/started-" + process.ppid;
  fs.appendFileSync(started, "x");
  while (fs.statSync(started).size < process.env.WORKERS) await new Promise((done) => setTimeout(done, 50));
  expect(data.at(-1)).toBe(1);
}, 600000);`
	}
	return files
}

// SlowBuilds returns more builds like those of Builds, which only the benchmarks run.
func SlowBuilds() []Build {
	recursive := map[string]string{"Makefile": "all: a b\na b: ; $(MAKE) -C $@\n.PHONY: a b\n"}
	for name, content := range cPlusPlus(4) {
		recursive["a/"+name], recursive["b/"+name] = content, content
	}
	const cargo = "rm -rf target; cargo build --quiet --offline -j%d"
	const scripts = `printf '%%s\n' a b c d | xargs -P %d -n 1 npm run --silent --no-update-notifier`
	return []Build{
		{"recursive make", "450m", "make -j", 3, "make -B -s -j%d", []string{"make", "g++"}, recursive},
		{"cargo", "450m", "cargo -j", 3, cargo, []string{"cargo", "gcc"}, rustWorkspace(8, 150)},
		{"cargo with large crates", "450m", "cargo -j", 2, cargo, []string{"cargo", "gcc"}, rustWorkspace(8, 500)},
		{"npm scripts", "450m", "", 1, scripts, []string{"node", "npm"}, map[string]string{
			"package.json": `{"scripts": {"a": "node work.js", "b": "node work.js", "c": "node work.js", "d": "node work.js"}}`,
			"work.js": `const parts = [], hash = require("node:crypto").createHash("sha512");
for (let i = 0; i < 150; i++) for (let n = 0, part = parts[i] = Buffer.alloc(1 << 20, i); n < 5; n++) hash.update(part);`,
		}},
	}
}

// rustWorkspace has n crates that depend on nothing, so that they all compile at once.
func rustWorkspace(n, functions int) map[string]string {
	files := map[string]string{"Cargo.toml": "[workspace]\nresolver = \"2\"\nmembers = [\"c*\"]\n"}
	var source strings.Builder
	for f := range functions {
		fmt.Fprintf(&source, "pub fn f%[1]d(v: &[u64]) -> Vec<u64> { v.iter().filter(|n| **n > %[1]d).map(|n| n * %[1]d).collect() }\n", f+2)
	}
	for i := range n {
		maps.Copy(files, map[string]string{
			fmt.Sprintf("c%d/Cargo.toml", i): fmt.Sprintf("[package]\nname = \"c%d\"\nversion = \"0.1.0\"\nedition = \"2021\"\n", i),
			fmt.Sprintf("c%d/src/lib.rs", i): source.String(),
		})
	}
	return files
}
