package memguard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"bulkhead/agent/internal/proc/memguard/policy"
	"bulkhead/agent/internal/proc/resources"
)

// Holder is a process and the memory that it holds.
type Holder struct {
	PID  int
	Name string
	Size int64
}

// Largest returns the n largest processes that can be seen, guarded or not.
func (g *Guard) Largest(n int) []Holder {
	all, _ := g.proc.All() // with no table to read there is no one to name
	holders := make([]Holder, 0, len(all))
	for _, p := range all {
		if size, _ := g.proc.Footprint(p.PID); size > 0 {
			holders = append(holders, Holder{p.PID, p.Name, size})
		}
	}
	return largest(holders, n)
}

func largest(holders []Holder, n int) []Holder {
	slices.SortStableFunc(holders, func(a, b Holder) int { return cmp.Compare(b.Size, a.Size) })
	return slices.Clone(holders[:min(n, len(holders))])
}

func list(holders []Holder) string {
	names := make([]string, len(holders))
	for i, h := range holders {
		names[i] = fmt.Sprintf("%q (pid %d, %s)", h.Name, h.PID, resources.Size(h.Size))
	}
	return strings.Join(names, ", ")
}

func holderOf(p policy.Process) Holder { return Holder{p.PID, p.Name, p.Size} }
