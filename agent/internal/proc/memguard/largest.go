package memguard

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
)

// ProcessMemory is a process and the memory that it holds.
type ProcessMemory struct {
	PID  int
	Name string
	Size int64
}

// Largest returns the n largest processes that can be seen, guarded or not.
func (g *Guard) Largest(n int) []ProcessMemory {
	all, _ := g.proc.All() // If /proc cannot be listed, the result is empty.
	processes := make([]ProcessMemory, 0, len(all))
	for _, p := range all {
		if size, _ := g.proc.Footprint(p.PID); size > 0 {
			processes = append(processes, ProcessMemory{p.PID, p.Name, size})
		}
	}
	return largest(processes, n)
}

// largestOutside returns the two largest processes that are neither the guard's own nor a command's.
func (g *Guard) largestOutside(commands []policy.Command) []ProcessMemory {
	ours := map[int]bool{os.Getpid(): true}
	for _, c := range commands {
		for _, p := range c.Processes {
			ours[p.PID] = true
		}
	}
	return largest(slices.DeleteFunc(g.Largest(len(ours)+2), func(p ProcessMemory) bool { return ours[p.PID] }), 2)
}

func largest(processes []ProcessMemory, n int) []ProcessMemory {
	slices.SortStableFunc(processes, func(a, b ProcessMemory) int { return cmp.Compare(b.Size, a.Size) })
	return slices.Clone(processes[:min(n, len(processes))])
}

func describeProcesses(processes []ProcessMemory) string {
	names := make([]string, len(processes))
	for i, p := range processes {
		names[i] = fmt.Sprintf("%q (pid %d, %s)", p.Name, p.PID, resources.Size(p.Size))
	}
	return strings.Join(names, ", ")
}

func memoryOf(p policy.Process) ProcessMemory { return ProcessMemory{p.PID, p.Name, p.Size} }
