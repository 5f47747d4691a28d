package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
)

// These limit the files whose lines are compared. The memory that a diff takes grows
// with the number of lines.
const (
	maxDiffed      = 1 << 20
	maxDiffedLines = 25_000
)

// notShown is why the lines of a hidden file, or of one with a forbidden extension, are left out.
const notShown = "not shown"

// Diff shows what one step changed, in at most about budget bytes. The id 0 is
// the newest step, and paths, if any, choose the files as for a restore.
func (h *History) Diff(ctx context.Context, id int, paths []roots.Path, budget int) (string, error) {
	changes, err := h.StepChanges(ctx, id, paths)
	if err != nil {
		return "", err
	}
	return changes.Text(ctx, false, budget)
}

// Text words the changes in at most about budget bytes: as a diff, or with stat as a line for
// each file. Whole folders are folded in a stat, and in a diff that would not fit otherwise.
func (c *Changes) Text(ctx context.Context, stat bool, budget int) (string, error) {
	if len(c.Steps) == 0 {
		return "No step has changed a file since then.", nil
	}
	groups := func(folding bool) []folded[FileChange] {
		return fold(c.Files, func(f FileChange) string { return f.change.path }, func(f FileChange) bool {
			// To choose a folder is to ask what is in it.
			return folding && f.IsFolder && f.Verb != "modified" && (len(c.chosen) == 0 || isBelow(c.chosen, f.change.path))
		})
	}
	if stat {
		return c.statText(ctx, groups(true), budget)
	}
	diff := func(group folded[FileChange]) string {
		if len(group.below) == 0 {
			return group.item.Diff()
		}
		return fmt.Sprintf("%s %s (%s; choose it to see them)\n", group.item.Verb, group.item.Name, group.note())
	}
	out, cut := fit(ctx, c.heading(), groups(false), diff, budget)
	if fewer := groups(true); cut && len(fewer) < len(c.Files) {
		out, _ = fit(ctx, c.heading(), fewer, diff, budget)
	}
	return out, ctx.Err()
}

func (c *Changes) heading() string {
	first := c.Steps[0]
	heading := fmt.Sprintf("Checkpoint %d, %s: %s\n", first.ID, first.Tool, first.Summary)
	if len(c.Steps) > 1 {
		heading = fmt.Sprintf("The net change of %s, since %s\n", nameStepsOf(c.Steps), showTime(first.began()))
	}
	switch doubtful := slices.DeleteFunc(slices.Clone(c.Steps), func(s Step) bool { return s.Warning() == "" }); {
	case len(doubtful) == 0:
	case len(c.Steps) == 1:
		heading += fmt.Sprintf("This step %s.\n", first.Warning())
	default:
		heading += fmt.Sprintf("It may include edits that somebody else made during %s.\n", nameStepsOf(doubtful))
	}
	if len(c.Git) > 0 {
		heading += listSome(c.Git) + "\n"
	}
	switch {
	case len(c.Files)+len(c.Git) > 0:
	case len(c.chosen) > 0:
		heading += "It changed nothing at those paths.\n"
	default:
		heading += "The changes cancel out.\n"
	}
	return heading
}

// statText gives the lines that each file gained and lost, and their sum.
func (c *Changes) statText(ctx context.Context, groups []folded[FileChange], budget int) (string, error) {
	var lines []string
	var files, added, removed int
	for _, group := range groups {
		var sum LineCount
		for _, f := range append(group.below, group.item) {
			if err := ctx.Err(); err != nil {
				return "", err
			}
			count := f.Lines()
			sum = LineCount{sum.Added + count.Added, sum.Removed + count.Removed, count.Why}
			if !f.IsFolder {
				files++
			}
		}
		line := Line{Path: group.item.Name, Note: sum.Why}
		if len(group.below) > 0 {
			line.Note = group.note()
		}
		lines = append(lines, fmt.Sprintf("%-8s %+6d %6s  %s\n", group.item.Verb, sum.Added, fmt.Sprint("-", sum.Removed), line))
		added, removed = added+sum.Added, removed+sum.Removed
	}
	heading := c.heading() + fmt.Sprintf("%s changed, %s added, %d removed\n", text.Plural(files, "file"), text.Plural(added, "line"), removed)
	out, _ := fit(ctx, heading, lines, func(line string) string { return line }, budget)
	return out, ctx.Err()
}

// fit writes as many items as the budget has room for after the heading.
func fit[T any](ctx context.Context, heading string, items []T, format func(T) string, budget int) (_ string, cut bool) {
	const noteRoom = 160
	var out strings.Builder
	out.WriteString(heading)
	for i := 0; i < len(items) && !cut && ctx.Err() == nil; i++ {
		part := format(items[i])
		shown, used := text.Show([]byte(part), max(0, budget-noteRoom-out.Len()))
		if cut = used < len(part); cut {
			shown = fmt.Sprintf("%s[Cut here, with %s not shown in full. Choose some with paths, or list them with stat.]",
				shown[:strings.LastIndexByte(shown, '\n')+1], text.Plural(len(items)-i, "path"))
		}
		out.WriteString(shown)
	}
	return strings.TrimSuffix(out.String(), "\n"), cut
}

func (h *History) mayShow(path string) bool {
	p, _ := h.locate(path)
	return !h.hidden(path) && p.CheckExtension() == nil
}

func (h *History) diffOf(c change) string {
	h.diffing.Lock()
	defer h.diffing.Unlock()
	name := h.nameOf(c)
	switch {
	case c.gitConfigChanged():
		return "modified the config or a hook in " + name + "\n"
	case !c.undoable():
		return fmt.Sprintf("%s %s (not covered: %s)\n", c.verb(), name, c.skipReason())
	}
	head := c.verb() + " " + name
	if c.before.exists() && c.after.exists() && c.before.mode != c.after.mode {
		head += fmt.Sprintf(" (mode %o to %o)", c.before.mode, c.after.mode)
	} else if c.before.isLink() || c.after.isLink() {
		head += " (symbolic link)"
	}
	if !h.mayShow(c.path) || c.before.isDir() && c.after.isDir() || c.before.hash == c.after.hash {
		return head + "\n"
	}
	before, after, why := h.textsOf(c)
	if why != "" {
		return fmt.Sprintf("%s (%s; %d to %d bytes)\n", head, why, c.before.size, c.after.size)
	}
	label := func(s state) string {
		if s.stored() {
			return name
		}
		return "/dev/null"
	}
	unified, _ := udiff.ToUnified(label(c.before), label(c.after), before, lineEdits(before, after), udiff.DefaultContextLines) // The edits fit the text.
	return head + "\n" + h.options.Masker.Mask(unified)
}

// textsOf returns both sides of a change as text, or the reason why they cannot be compared.
func (h *History) textsOf(c change) (before, after, why string) {
	before, why = h.textOf(c.before)
	after, whyAfter := h.textOf(c.after)
	if why = cmp.Or(why, whyAfter); why != "" {
		return "", "", why
	}
	if before == after && c.before.isFile() && c.after.isFile() {
		why = "only its encoding"
	}
	return before, after, why
}

// textOf returns the content as text, or the reason why it cannot be shown.
func (h *History) textOf(s state) (content, why string) {
	if !s.exists() || s.isDir() {
		return "", ""
	}
	raw, why := h.comparableContent(s)
	if why == "" && s.isLink() {
		raw = append(raw, '\n')
	}
	return text.Decode(raw), why
}

// comparableContent returns the bytes of a file or a link, or the reason why its lines cannot
// be compared.
func (h *History) comparableContent(s state) (content []byte, why string) {
	switch {
	case !s.stored():
		return nil, s.skipReason.String()
	case s.size > maxDiffed:
		return nil, "too large to compare"
	}
	var raw bytes.Buffer
	if err := h.objects.copyTo(&raw, s.hash); err != nil {
		return nil, obstacle(err)
	}
	if _, binary := text.Sniff(raw.Bytes()); binary {
		return nil, "binary"
	}
	if bytes.Count(raw.Bytes(), []byte("\n")) > maxDiffedLines {
		return nil, "too many lines to compare"
	}
	return raw.Bytes(), ""
}
