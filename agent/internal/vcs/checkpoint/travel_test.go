package checkpoint

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bulkhead/agent/internal/fs/roots/rootstest"
)

// However steps have been merged, each point that is left gives the tree of that time, and the
// net change since it names just the paths that differ.
func TestAnyPointGivesTheTreeOfThatTime(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := chance{rand.New(rand.NewPCG(seed, 0)), newAgent(t, layout{"a/a": "one\n", "b": "two\n"}, Options{})}
			after := []picture{c.picture()} // By the id of the step.
			for range 60 {
				steps, _ := c.store.heads()
				switch choice := c.IntN(10); {
				case choice < 3:
					c.useTool()
				case choice < 7 || len(steps) < 3:
					c.runCommand()
				case choice < 8:
					_, err := c.mergeOldest(steps, len(steps)-1, 1+c.IntN(len(steps)), false)
					rootstest.Must(t, err)
					rootstest.Must(t, c.sweep())
				default:
					id := steps[c.IntN(len(steps))].ID - 1
					changes, err := c.Changes(t.Context(), Point(strconv.Itoa(id)), nil)
					rootstest.Must(t, err)
					want := differences(after[id], c.picture())
					var got []string
					for _, file := range changes.Files {
						got = append(got, strings.TrimPrefix(file.Path, c.Dir+"/"))
					}
					if slices.Sort(got); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
						t.Fatalf("since %d, the changes are %q, want %v", id, got, want)
					}
					c.undo(Request{To: Point(strconv.Itoa(id))})
					c.wantPicture(after[id])
				}
				if now := c.picture(); len(differences(after[len(after)-1], now)) > 0 {
					after = append(after, now)
				}
			}
		})
	}
}

func renderSlots(slots []string) (content string) {
	for i, line := range slots {
		content += fmt.Sprintf("slot %d\n%s", i, line)
	}
	return content
}

// revertSlots puts back in now the slots that a step changed from was to left.
func revertSlots(now, was, left []string) (conflict bool) {
	for i := range now {
		if was[i] != left[i] {
			conflict = conflict || now[i] != left[i] && now[i] != was[i]
			now[i] = was[i]
		}
	}
	return conflict
}

// The model is a file of numbered slots, each with a line that no other has ever had. A step
// rewrites, empties or fills some, and undoing it alone changes just those back.
func TestAnyStepUndoneAloneKeepsAllOtherEdits(t *testing.T) {
	const slots = 8
	merges, conflicts := 0, 0
	for seed := range uint64(*seeds / 2) {
		random, now := rand.New(rand.NewPCG(seed, 0)), make([]string, slots)
		a := newAgent(t, layout{"f": renderSlots(now)}, Options{})
		var steps [][2][]string
		for turn := range 30 {
			before := slices.Clone(now)
			if len(steps) == 0 || random.IntN(3) > 0 {
				for i := range 1 + random.IntN(2) {
					now[random.IntN(slots)] = []string{"", fmt.Sprintln(turn, i)}[min(1, random.IntN(4))]
				}
				a.write("f", renderSlots(now))
			} else {
				id := max(1, len(steps)-random.IntN(5))
				conflict := revertSlots(now, steps[id-1][0], steps[id-1][1])
				if conflict {
					a.refused(Request{ID: id, Only: true}, Conflict)
					now, conflicts = slices.Clone(before), conflicts+1
				} else if strings.Contains(a.undo(Request{ID: id, Only: true}), "later edits kept") {
					merges++
				}
			}
			if a.wantLayout(layout{"f": renderSlots(now)}); !slices.Equal(before, now) {
				steps = append(steps, [2][]string{before, slices.Clone(now)})
			}
		}
	}
	if *seeds >= 24 && min(merges, conflicts) < 10 {
		t.Errorf("%d merges and %d conflicts test too little", merges, conflicts)
	}
}
