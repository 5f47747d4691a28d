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

// advice explains a record to the model or the person who ran the command.
func (r record) advice(names fault.Names) string {
	var says []string
	say := func(format string, args ...any) { says = append(says, names.Sprintf(format, args...)) }
	limit := limitOf(r.memory, names)
	switch {
	case r.endedBy == ByGuard:
		say("The memory guard stopped this command before it ran out of memory, with %s.", describe(r.memory, names))
	case r.endedBy == ByKernel:
		say("The kernel's OOM killer ended a process of this command at %s.", limit)
	case r.spared:
		say("The kernel's OOM killer ended a process at %s while this command ran, most likely one of its own, so check its output.", limit)
	case r.paused == 0:
		return ""
	}
	short := len(says) > 0
	if short {
		say("%s", r.evidence())
	}
	if r.paused > 0 {
		say("Some of its processes were paused for %v in all, to stay under %s.", max(r.paused.Round(time.Millisecond), time.Millisecond), limit)
		if r.failed && !short {
			say("Paused time counts toward timeouts, the command's own included. If that is why it failed, allow more time, or turn pausing off with %s (%s).", PacingOffArgument, PacingOffSetting)
		}
	}
	if remedy := r.remedy(short, names); remedy != "" {
		say("%s", remedy)
	}
	return strings.Join(says, " ")
}

func (r record) evidence() string {
	text := fmt.Sprintf("Its peak was %s", resources.Size(r.peak))
	if len(r.top) > 0 {
		text += ", and its largest processes were " + list(r.top)
	}
	text += "."
	if shared := blameShared(r.memory); shared != "" && (r.tmpfs != "" || r.memory.Shared > r.size) {
		return text + shared
	}
	if others := r.memory.Used - r.size; others > r.memory.Limit/8 {
		text += fmt.Sprintf(" Other processes held %s.", resources.Size(others))
	}
	return text
}

// remedy says what would fit. Short means that the command ran out of memory,
// so its processes wanted more than they were seen to hold.
func (r record) remedy(short bool, names fault.Names) string {
	if r.tmpfs != "" {
		return fmt.Sprintf("It was writing %q, which is kept in memory. Delete that file, and write to a disk instead.", r.tmpfs)
	}
	room := max(0, r.memory.Headroom()+r.size-policy.MarginsFor(r.memory.Limit).Reserve)
	clues := slices.Concat(words(r.line), r.names)
	if r.workers > 1 || !short && r.widest > 1 {
		fit := room / max(1, r.biggest.Size+r.biggest.Size/10)
		if short {
			fit = min(fit, int64(r.workers/2))
		} else if fit >= int64(r.widest) {
			return ""
		}
		fit = max(1, fit)
		return fmt.Sprintf("Its workers took up to %s each, and there is room for %d at a time: %s.", resources.Size(r.biggest.Size), fit, fewerWorkers(clues, fit))
	}
	if !short {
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
		resources.Size(room), smallerHeap(slices.Concat([]string{r.biggest.Name}, clues), room), raise)
}

// hint is what to tell the user of a tool. Its text takes one number.
type hint struct {
	tools []string
	text  string
}

// pick returns the first hint for a tool that is among the clues.
func pick(hints []hint, clues []string, n int64, otherwise string) string {
	for _, h := range hints {
		if slices.ContainsFunc(h.tools, func(tool string) bool { return slices.Contains(clues, tool) }) {
			return fmt.Sprintf(h.text, n)
		}
	}
	return otherwise
}

// fewerWorkers lists a tool before those that often wrap it or that it wraps:
// `make test` that runs jest needs jest's option.
func fewerWorkers(clues []string, n int64) string {
	return pick([]hint{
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
	}, clues, n, "run no more than that in parallel")
}

// smallerHeap leaves a quarter of the room for what a runtime holds beside its heap.
func smallerHeap(clues []string, room int64) string {
	return pick([]hint{
		{[]string{"node", "npm", "npx", "pnpm", "yarn", "tsc", "jest", "vitest"}, "set NODE_OPTIONS=--max-old-space-size=%d so that it collects garbage sooner"},
		{[]string{"java", "gradle", "gradlew", "mvn", "mvnw"}, "give Java -Xmx%dm"},
		{[]string{"go"}, "set GOMEMLIMIT=%dMiB so that it collects garbage sooner"},
	}, clues, room*3/4>>20, "look for a leak or work on less data at a time")
}
