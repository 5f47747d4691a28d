package checkpoint

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/go-units"
)

// maxStepsNamed is the most steps that a report lists one by one.
const maxStepsNamed = 20

// Report is what a restore did, or would do.
type Report struct {
	// Steps are those that are taken back, oldest first.
	Steps  []Step
	DryRun bool
	// ID is the restore's own checkpoint, or 0.
	ID int

	// Conflicts stop the restore. If it skips them, they are in Skipped instead.
	Conflicts, Skipped []Line
	Restored, Removed  []Line
	// Left are covered paths that stay as they are, and Uncovered are changes
	// that no checkpoint holds.
	Left, Uncovered []Line
	// MayBeOthers are those of the restored and removed files that somebody else
	// may have written while a command ran.
	MayBeOthers []Line
	// Running are the commands whose latest changes are in no checkpoint yet.
	Running []Line
	// Earlier, if not 0, is a step that holds more of the first one's command.
	Earlier int
	Notice  string

	passedOver  string
	maxFileSize int64
}

// Line is a path as it may be shown, and a remark on it.
type Line struct {
	Path, Note string
	// Below is how many more paths the line stands for, in a folder that is folded.
	Below int
}

func (l Line) String() string {
	if l.Note == "" {
		return l.Path
	}
	return l.Path + " (" + l.Note + ")"
}

// Partial reports whether some of what the steps did is not taken back.
func (r *Report) Partial() bool {
	return len(r.Conflicts)+len(r.Skipped)+len(r.Left)+len(r.Uncovered) > 0
}

// verdict begins the report, and claims no more than is true.
func (r *Report) verdict() string {
	would, did := "Dry run: would undo", "Undid"
	switch {
	case len(r.Conflicts) > 0:
		would = "Dry run: conflicts would stop the undo of"
	case r.Partial() && len(r.Restored)+len(r.Removed) == 0:
		would, did = "Dry run: could undo nothing of", "Could undo nothing of"
	case r.Partial():
		would, did = "Dry run: could undo only part of", "Could undo only part of"
	}
	if r.DryRun {
		return would
	}
	return did
}

// Text words the report in about budget bytes. What needs attention comes
// first, so that it is the long lists that are cut.
func (r *Report) Text(budget int) string {
	var out strings.Builder
	section := func(title string, lines []Line) {
		if len(lines) == 0 {
			return
		}
		fmt.Fprintf(&out, "%s (%d):\n", title, countPaths(lines))
		end := out.Len() + (budget-out.Len())/2
		for i, line := range lines {
			if out.Len()+len(line.String()) > end {
				fmt.Fprintf(&out, "  and %d more\n", countPaths(lines[i:]))
				return
			}
			fmt.Fprintf(&out, "  %s\n", line)
		}
	}
	if len(r.Conflicts) > 0 && !r.DryRun {
		section("Conflicts", r.Conflicts)
		return strings.TrimSuffix(out.String(), "\n")
	}
	footer := fmt.Sprintf("Commands' changes in ignored folders and to files over %s are never undone.",
		units.BytesSize(float64(r.maxFileSize)))
	restored, removed := "Restored", "Removed"
	others := "These may have held somebody else's edits, made while a command ran; undo this restore to get them back"
	switch {
	case r.DryRun:
		restored, removed = "Would restore", "Would remove"
		others = "These may hold somebody else's edits, made while a command ran, which would go too"
	case r.ID != 0:
		footer += fmt.Sprintf("\nThis restore is checkpoint %d, and can itself be undone.", r.ID)
	case r.Notice != "":
		footer += "\n" + r.Notice
	}
	if r.Earlier != 0 {
		footer += fmt.Sprintf("\nThe same command made earlier changes; undo from checkpoint %d to include them.", r.Earlier)
	}
	if r.passedOver != "" {
		footer += "\n" + r.passedOver
	}
	budget -= len(footer)

	steps := make([]Line, len(r.Steps))
	for i, step := range r.Steps {
		steps[i] = Line{Path: fmt.Sprintf("%d %s: %s", step.ID, step.Tool, step.Summary)}
	}
	if len(steps) == 1 && r.Steps[0].Merged == nil {
		fmt.Fprintf(&out, "%s checkpoint %s\n", r.verdict(), steps[0])
	} else {
		fmt.Fprintf(&out, "%s %s.\n", r.verdict(), nameStepsOf(r.Steps))
	}
	section("Conflicts, which stop the restore unless it is forced", r.Conflicts)
	section("Conflicts, which are left as they are", r.Skipped)
	section("Left as they are", r.Left)
	section("Not covered", r.Uncovered)
	section(others, r.MayBeOthers)
	section("Still running, with any new changes not yet recorded", r.Running)
	if len(steps) > 1 && len(steps) <= maxStepsNamed {
		section("Steps", steps)
	}
	section(restored, r.Restored)
	section(removed, r.Removed)
	if len(r.Restored)+len(r.Removed)+len(r.Left)+len(r.Conflicts)+len(r.Skipped) == 0 {
		out.WriteString("No covered file needs to change.\n")
	}
	return out.String() + footer
}

func countPaths(lines []Line) (n int) {
	for _, line := range lines {
		n += 1 + line.Below
	}
	return n
}

// nameStepsOf names checkpoints for a message. It writes a range only if no id in the range is
// left out.
func nameStepsOf(steps []Step) string {
	first, last, count := steps[0].ID, steps[len(steps)-1].LastID(), 0
	names := make([]string, len(steps))
	for i, step := range steps {
		count += step.LastID() - step.ID + 1
		if names[i] = strconv.Itoa(step.ID); step.Merged != nil {
			names[i] += " to " + strconv.Itoa(step.LastID())
		}
	}
	switch last - first + 1 {
	case 1:
		return fmt.Sprintf("checkpoint %d", first)
	case count:
		return fmt.Sprintf("checkpoints %d to %d", first, last)
	}
	return "checkpoints " + listSome(names)
}
