package memguard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
	"bulkhead/internal/fault"
)

// advice tells the model or the person who ran the command what the guard or the kernel did to
// it, and what to change.
func (r usageRecord) advice(names fault.Names) string {
	var sentences []string
	add := func(format string, args ...any) { sentences = append(sentences, names.Sprintf(format, args...)) }
	limit := describeLimit(r.memory, names)
	switch {
	case r.killedIdle:
		cause := "memory was being taken outside all commands, as by a tmpfs or by processes that cannot be seen from here"
		if len(r.outsiders) > 0 {
			cause = "processes that Bulkhead did not start were growing, and the largest were " + describeProcesses(r.outsiders)
		}
		return names.Sprintf("The memory guard stopped this idle command to make room, with %s. It was not the cause: %s. Start it again once there is room.",
			describeHeadroom(r.memory, names), cause)
	case r.endedBy == ByGuard:
		add("The memory guard stopped this command before it ran out of memory, with %s.", describeHeadroom(r.memory, names))
	case r.endedBy == ByKernel:
		add("The kernel's OOM killer ended a process of this command at %s.", limit)
	case r.survivedKill:
		add("The kernel's OOM killer ended a process at %s while this command ran, most likely one of its own, so check its output.", limit)
	case r.paused == 0 && r.sizes == "":
		return ""
	}
	outOfMemory := len(sentences) > 0
	if outOfMemory {
		add("%s", r.describeUsage())
	}
	if r.sizes != "" {
		add("To fit in memory, it was started with %s; %s turns that off.", r.sizes, PacingOffArgument)
	}
	if r.paused > 0 {
		add("Some of its processes were paused for %v in all, to stay under %s.", max(r.paused.Round(time.Millisecond), time.Millisecond), limit)
		if r.failed && !outOfMemory {
			add("Paused time counts toward timeouts, the command's own included. If that is why it failed, allow more time, or turn pausing off with %s (%s).", PacingOffArgument, PacingOffSetting)
		}
	}
	if remedy := r.remedy(outOfMemory, names); remedy != "" {
		add("%s", remedy)
	}
	return strings.Join(sentences, " ")
}

func (r usageRecord) describeUsage() string {
	text := fmt.Sprintf("Its peak was %s", resources.Size(r.peak))
	if len(r.largest) > 0 {
		text += ", and its largest processes were " + describeProcesses(r.largest)
	}
	text += "."
	if shared := sharedMemoryNote(r.memory); shared != "" && (r.tmpfsPath != "" || r.memory.Shared > r.size) {
		return text + shared
	}
	if others := r.memory.Used - r.size; others > r.memory.Limit/8 {
		text += fmt.Sprintf(" Other processes held %s.", resources.Size(others))
	}
	return text
}

// remedy suggests a change that would make the command fit. If it ran out of memory, its
// processes needed more than they were seen to hold.
func (r usageRecord) remedy(outOfMemory bool, names fault.Names) string {
	if r.tmpfsPath != "" {
		return fmt.Sprintf("It was writing %q, which is kept in memory. Delete that file, and write to a disk instead.", r.tmpfsPath)
	}
	if r.startsSmaller {
		return "Run it again, unchanged: the guard will start it with a smaller pool or heap."
	}
	if !outOfMemory && r.paused == 0 {
		return ""
	}
	room := policy.Room(r.memory, r.size)
	programs := slices.Concat(commandWords(r.line), r.names)
	if r.workers > 1 || !outOfMemory && r.maxWorkers > 1 {
		fit := room / max(1, r.largestEver.Size+r.largestEver.Size/10)
		if outOfMemory {
			fit = min(fit, int64(r.workers/2))
		} else if fit >= int64(r.maxWorkers) {
			return ""
		}
		fit = max(1, fit)
		return fmt.Sprintf("Its workers took up to %s each, and there is room for %d at a time: %s.", resources.Size(r.largestEver.Size), fit, fewerWorkersHint(programs, fit))
	}
	if !outOfMemory {
		return ""
	}
	raise := "raise the container's memory limit"
	switch r.memory.LimitedBy {
	case resources.Budget:
		raise = names.Sprintf("raise %s", resources.Budget)
	case resources.Host:
		raise = "use a machine with more memory"
	}
	if room < r.memory.Limit/8 {
		return fmt.Sprintf("There was little room to begin with. Stop other jobs and processes, or %s.", raise)
	}
	return fmt.Sprintf("One process needs more than the %s that there is room for, which pausing cannot help: %s, stop other jobs, or %s.",
		resources.Size(room), smallerHeapHint(slices.Concat([]string{r.largestEver.Name}, programs), room), raise)
}

// toolHint is advice for the users of certain build tools. Its text is a format that takes one
// number.
type toolHint struct {
	tools []string
	text  string
}

// pickHint formats the first hint whose tool is among the programs. If none matches, it
// returns otherwise.
func pickHint(hints []toolHint, programs []string, n int64, otherwise string) string {
	for _, h := range hints {
		if slices.ContainsFunc(h.tools, func(tool string) bool { return slices.Contains(programs, tool) }) {
			return fmt.Sprintf(h.text, n)
		}
	}
	return otherwise
}

// fewerWorkersHint says how to run only n workers. The more specific tools come first, because
// a `make test` that runs jest needs jest's option.
func fewerWorkersHint(programs []string, n int64) string {
	return pickHint([]toolHint{
		{[]string{"jest", "vitest"}, "pass --maxWorkers=%d"},
		{[]string{"playwright"}, "pass --workers=%d"},
		{[]string{"pytest"}, "use pytest -n %d"},
		{[]string{"cargo"}, "give cargo -j %d"},
		{[]string{"go"}, "give go -p %d"},
		{[]string{"gradle", "gradlew"}, "pass --max-workers=%d"},
		{[]string{"mvn", "mvnw"}, "use mvn -T %d"},
		{[]string{"bazel"}, "pass --jobs=%d"},
		{[]string{"cmake"}, "use cmake --build with -j %d"},
		{[]string{"ninja"}, "use ninja -j%d"},
		{[]string{"make", "gmake"}, "use make -j%d"},
		{[]string{"xargs"}, "use xargs -P %d"},
		{[]string{"parallel"}, "use parallel -j %d"},
		{[]string{"npm", "pnpm", "yarn", "npx"}, "if it runs Jest or Vitest, pass --maxWorkers=%d"},
	}, programs, n, "run no more than that in parallel")
}

// smallerHeapHint says how to limit a runtime's heap.
func smallerHeapHint(programs []string, room int64) string {
	return pickHint([]toolHint{
		{[]string{"node", "npm", "npx", "pnpm", "yarn", "tsc", "jest", "vitest"}, "set NODE_OPTIONS=--max-old-space-size=%d so that it collects garbage sooner"},
		{[]string{"java", "gradle", "gradlew", "mvn", "mvnw"}, "give Java -Xmx%dm"},
		{[]string{"go"}, "set GOMEMLIMIT=%dMiB so that it collects garbage sooner"},
	}, programs, policy.HeapFor(room)>>20, "look for a leak or work on less data at a time")
}
