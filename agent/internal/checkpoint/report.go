package checkpoint

import (
	"fmt"
	"strings"

	"github.com/docker/go-units"
)

// Report is what a restore did, or would do.
type Report struct {
	// Steps are those that are taken back, oldest first.
	Steps  []Step
	DryRun bool
	// ID is the restore's own checkpoint, or 0.
	ID int

	Conflicts         []Line
	Restored, Removed []Line
	// Left are covered paths that stay as they are, and Uncovered are changes
	// that no checkpoint holds.
	Left, Uncovered []Line
	// Running are the commands whose latest changes are in no checkpoint yet.
	Running []Line
	// Earlier, if not 0, is a step that holds more of the first one's command.
	Earlier int
	Notice  string

	maxFileSize int64
}

// Line is a path as it may be shown, and a remark on it.
type Line struct{ Path, Note string }

func (l Line) String() string {
	if l.Note == "" {
		return l.Path
	}
	return l.Path + " (" + l.Note + ")"
}

// Text words the report in about budget bytes. What needs attention comes
// first, so that it is the long lists that are cut.
func (r *Report) Text(budget int) string {
	var out strings.Builder
	section := func(title string, lines []Line) {
		if len(lines) == 0 {
			return
		}
		fmt.Fprintf(&out, "%s (%d):\n", title, len(lines))
		end := out.Len() + (budget-out.Len())/2
		for i, line := range lines {
			if out.Len()+len(line.String()) > end {
				fmt.Fprintf(&out, "  and %d more\n", len(lines)-i)
				return
			}
			fmt.Fprintf(&out, "  %s\n", line)
		}
	}
	if len(r.Conflicts) > 0 && !r.DryRun {
		section("Conflicts", r.Conflicts)
		return strings.TrimSuffix(out.String(), "\n")
	}
	footer := fmt.Sprintf("Commands' changes in ignored folders, in git's own directories and to files over %s are never undone.",
		units.BytesSize(float64(r.maxFileSize)))
	undid, restored, removed := "Undid", "Restored", "Removed"
	switch {
	case r.DryRun:
		undid, restored, removed = "Dry run: would undo", "Would restore", "Would remove"
	case r.ID != 0:
		footer += fmt.Sprintf("\nThis restore is checkpoint %d, and can itself be undone.", r.ID)
	case r.Notice != "":
		footer += "\n" + r.Notice
	}
	if r.Earlier != 0 {
		footer += fmt.Sprintf("\nThe same command made earlier changes; undo from checkpoint %d to include them.", r.Earlier)
	}
	budget -= len(footer)

	steps := make([]Line, len(r.Steps))
	for i, step := range r.Steps {
		steps[i] = Line{Path: fmt.Sprintf("%d %s: %s", step.ID, step.Tool, step.Summary)}
	}
	if len(steps) == 1 {
		fmt.Fprintf(&out, "%s checkpoint %s\n", undid, steps[0])
	} else {
		section(undid+" "+runOf(r.Steps), steps)
	}
	section("Conflicts, which stop the restore unless it is forced", r.Conflicts)
	section("Still running, with any new changes not yet recorded", r.Running)
	section("Left as they are", r.Left)
	section("Not covered", r.Uncovered)
	section(restored, r.Restored)
	section(removed, r.Removed)
	if len(r.Restored)+len(r.Removed)+len(r.Left) == 0 {
		out.WriteString("No covered file needs to change.\n")
	}
	return out.String() + footer
}

func runOf(steps []Step) string {
	if len(steps) == 1 {
		return fmt.Sprintf("checkpoint %d", steps[0].ID)
	}
	return fmt.Sprintf("checkpoints %d to %d", steps[0].ID, steps[len(steps)-1].ID)
}
