package memguard

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/agent/internal/proc/memguard/policy"
)

// Sizing is how a command is to be started. The zero Sizing changes nothing.
type Sizing struct {
	// Env has variables to add, as KEY=value.
	Env []string
	// Demote means that memory is at risk, so the command must start at a lower priority.
	Demote bool

	allowed bool // whether the command may be sized
	known   knowledge
	sizes   policy.Sizes
	// ownSettings is the text in which the command's caller could have limited its heap.
	ownSettings string
}

var (
	heapOption    = regexp.MustCompile(`max[-_]old[-_]space[-_]size|-Xm[xs]|RAMPercentage`)
	workersOption = regexp.MustCompile(`(\s-[jnpP]|(?i:jobs|workers|threads))[ =]?\d`)
)

// Size decides how to start a command line. Without pace, it decides only the priority.
func (g *Guard) Size(line string, env []string, pace bool) Sizing {
	s := Sizing{allowed: pace && g.options.Pace}
	if s.allowed {
		s.known = g.options.Needs.load(line)
		s.ownSettings = line + " " + loginenv.Lookup(env, "NODE_OPTIONS") + " " + loginenv.Lookup(env, "JAVA_TOOL_OPTIONS")
	}
	now := g.uptime()
	if s.known.Need == (policy.Need{}) && int64(now) < g.slackUntil.Load() { // This saves most commands a reading.
		return s
	}
	memory := g.Memory()
	g.slackUntil.Store(int64(now + policy.TimeToUse(policy.Slack(memory, runtime.NumCPU()))))
	if s.Demote = policy.AtRisk(memory); !s.allowed {
		return s
	}
	s.sizes = policy.SizesFor(s.known.Need, policy.Room(memory, 0), runtime.NumCPU())
	// These two pools count the machine's processors, and not those that they may use.
	for _, name := range []string{"PYTEST_XDIST_AUTO_NUM_WORKERS", "PYTHON_CPU_COUNT"} {
		if s.sizes.CPUs > 0 && loginenv.Lookup(env, name) == "" {
			s.Env = append(s.Env, fmt.Sprint(name, "=", s.sizes.CPUs))
		}
	}
	if s.sizes.Heap > 0 && !heapOption.MatchString(s.ownSettings) {
		name, option := heapSetting(s.sizes)
		s.Env = append(s.Env, name+"="+strings.TrimSpace(option+" "+loginenv.Lookup(env, name)))
	} else {
		s.sizes.Heap = 0
	}
	return s
}

func heapSetting(sizes policy.Sizes) (variable, option string) {
	if sizes.Runtime == policy.Java {
		return "JAVA_TOOL_OPTIONS", fmt.Sprintf("-Xmx%dm", sizes.Heap>>20)
	}
	return "NODE_OPTIONS", fmt.Sprint("--max-old-space-size=", sizes.Heap>>20)
}

// describe says what was set, or returns "".
func (s Sizing) describe() string {
	var parts []string
	if s.sizes.CPUs > 0 {
		parts = append(parts, fmt.Sprintf("%d of the %d processors", s.sizes.CPUs, runtime.NumCPU()))
	}
	if s.sizes.Heap > 0 {
		variable, option := heapSetting(s.sizes)
		parts = append(parts, variable+"="+option)
	}
	return strings.Join(parts, " and ")
}

// NarrowThisThread confines the calling thread, which must be locked, to the command's
// processors. A process that it starts inherits them, and most pools take their size from them.
// Commands with different serial numbers start at different processors.
func (s Sizing) NarrowThisThread(serial int) (restore func()) {
	var all, chosen unix.CPUSet
	if s.sizes.CPUs == 0 || unix.SchedGetaffinity(0, &all) != nil {
		return func() {}
	}
	var cpus []int
	for cpu := 0; len(cpus) < all.Count(); cpu++ {
		if all.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	for i := range s.sizes.CPUs {
		chosen.Set(cpus[(serial*s.sizes.CPUs+i)%len(cpus)])
	}
	// A thread may always choose among the processors that it had.
	_ = unix.SchedSetaffinity(0, &chosen)
	return func() { _ = unix.SchedSetaffinity(0, &all) }
}

// learn returns what the next run of a command should know, and whether that makes it start smaller.
func (s Sizing) learn(r usageRecord) (known knowledge, smaller bool) {
	known = knowledge{Need: s.known.Need, Estimates: r.estimates}
	if r.endedBy == "" || r.tmpfsPath != "" || len(r.outsiders) > 0 {
		return known, false
	}
	stop := policy.Stop{
		Room: policy.Room(r.memory, r.size), CPUs: runtime.NumCPU(), Workers: r.workers, Largest: r.largestEver.Size,
		SetsWorkers: workersOption.MatchString(r.line),
	}
	if s.sizes.CPUs > 0 {
		stop.CPUs = s.sizes.CPUs
	}
	if s.sizes.Heap == 0 && !heapOption.MatchString(s.ownSettings) {
		stop.Runtime = runtimeOf(r.largestEver.Name)
	}
	known.Estimates = nil // They have proved wrong.
	known.Need, smaller = known.After(stop)
	return known, smaller
}

func runtimeOf(process string) policy.Runtime {
	switch name, _, _ := strings.Cut(process, " "); name { // Tools add to the name, as in "node (vitest)".
	case "node", "MainThread", "node-MainThread", "webpack", "ng", "next-build":
		return policy.Node
	case "java":
		return policy.Java
	}
	return ""
}
