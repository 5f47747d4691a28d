package memguard

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/proc/loginenv"
	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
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
	request SizeRequest
}

// SizeRequest describes a command that is about to start.
type SizeRequest struct {
	Line string
	Env  []string
	// ShellVariables are those that its shell will set or unset before it runs the line.
	ShellVariables []string
	// Pace lets the guard size it. Without that, only its priority is decided.
	Pace bool
}

var (
	// Short options count only after their own tools, since `tail -n 5` gives no number of workers.
	workersOption = regexp.MustCompile(`(\s-j|(?i:jobs|workers|threads|parallel|numprocesses)|` +
		`\bpytest\b[^|;&]*\s-n|\bgo\s[^|;&]*\s-p|\bxargs\b[^|;&]*\s-P)[ =]?\d`)
	heapOptions = map[policy.Runtime]*regexp.Regexp{
		policy.Node: regexp.MustCompile(`max[-_]old[-_]space[-_]size`),
		policy.Java: regexp.MustCompile(`-Xm[xs]|RAMPercentage|HeapSize=`),
	}
	heapVariables = map[policy.Runtime]string{policy.Node: "NODE_OPTIONS", policy.Java: "JAVA_TOOL_OPTIONS"}
)

// replaces reports whether the command would replace a variable that it was started with.
func (r SizeRequest) replaces(variable string) bool {
	return slices.Contains(r.ShellVariables, variable) || strings.Contains(r.Line, variable+"=")
}

// setsHeap reports whether a runtime's heap is not the guard's to set.
func (r SizeRequest) setsHeap(of policy.Runtime) bool {
	return of != "" && r.replaces(heapVariables[of]) || namesHeap(of, r.Line, r.Env)
}

func namesHeap(of policy.Runtime, line string, env []string) bool {
	option, known := heapOptions[of]
	return known && option.MatchString(line+" "+loginenv.Lookup(env, heapVariables[of]))
}

// Size decides how to start a command.
func (g *Guard) Size(request SizeRequest) Sizing {
	s, env := Sizing{allowed: request.Pace && g.options.Pace, request: request}, request.Env
	if s.allowed {
		s.known = g.options.Needs.load(request.Line)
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
	if s.sizes.CPUs > 0 && workersOption.MatchString(request.Line) {
		s.sizes.CPUs = 0 // It would start as many workers, and they would only be slower.
	}
	// These two pools count the machine's processors, and not those that they may use.
	for _, name := range []string{"PYTEST_XDIST_AUTO_NUM_WORKERS", "PYTHON_CPU_COUNT"} {
		if s.sizes.CPUs > 0 && loginenv.Lookup(env, name) == "" && !request.replaces(name) {
			s.Env = append(s.Env, fmt.Sprint(name, "=", s.sizes.CPUs))
		}
	}
	if s.sizes.Heap > 0 && !request.setsHeap(s.sizes.Runtime) {
		name, option := heapSetting(s.sizes)
		s.Env = append(s.Env, name+"="+strings.TrimSpace(option+" "+loginenv.Lookup(env, name)))
	} else {
		s.sizes.Heap = 0
	}
	return s
}

func heapSetting(sizes policy.Sizes) (variable, option string) {
	if sizes.Runtime == policy.Java {
		return heapVariables[policy.Java], fmt.Sprintf("-Xmx%dm", sizes.Heap>>20)
	}
	return heapVariables[policy.Node], fmt.Sprint("--max-old-space-size=", sizes.Heap>>20)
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

// noteHeapOption looks at how a command's largest process was started, since a script or a
// project's files may have given it a heap size. Reading that can wait on the process, so it is
// not done when memory is short.
func (g *Guard) noteHeapOption(r *usageRecord, memory resources.Memory) {
	p := r.largestEver
	if of := runtimeOf(p.Name); of != "" && p.PID != r.inspectedPID && memory.Headroom() > policy.MarginsFor(memory).Warn {
		args, _ := g.proc.Args(p.PID) // It may have exited.
		env, _ := g.proc.Environ(p.PID)
		r.inspectedPID, r.hasHeapOption = p.PID, namesHeap(of, strings.Join(args, " "), env)
	}
}

// learn returns what the next run of a command should know, and whether that makes it start smaller.
func (s Sizing) learn(r usageRecord) (known knowledge, smaller bool) {
	known, cpus := s.known, cmp.Or(s.sizes.CPUs, runtime.NumCPU())
	if len(r.estimates) > 0 {
		known.Estimates = r.estimates
	}
	if r.endedBy == "" && !r.failed && known.Outlived(r.peak, cpus) {
		known.Need = policy.Need{}
	}
	if r.endedBy == "" || r.tmpfsPath != "" || r.killedIdle {
		return known, false
	}
	stop := policy.Stop{
		Room: policy.Room(r.memory, r.size), CPUs: cpus, Workers: r.workers, Largest: r.largestEver.Size,
		SetsWorkers: workersOption.MatchString(r.line),
	}
	if of := runtimeOf(r.largestEver.Name); s.sizes.Heap == 0 && !r.hasHeapOption && !s.request.setsHeap(of) {
		stop.Runtime = of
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
