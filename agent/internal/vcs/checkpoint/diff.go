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

// Diff shows what one step changed, in at most about budget bytes. The id 0 is
// the newest step, and paths, if any, choose the files as for a restore.
func (h *History) Diff(ctx context.Context, id int, paths []roots.Path, budget int) (string, error) {
	step, changes, err := h.stepForDiff(ctx, id)
	if err != nil {
		return "", unusable(err)
	}
	paths = roots.RespellFrom(h.changedPaths([]int{step.ID}), paths)
	changes = slices.DeleteFunc(netChanges(changes), func(c change) bool { return !isSelected(paths, c.path) })
	var out strings.Builder
	fmt.Fprintf(&out, "Checkpoint %d, %s: %s\n", step.ID, step.Tool, step.Summary)
	if warning := step.Warning(); warning != "" {
		fmt.Fprintf(&out, "This step %s.\n", warning)
	}
	if len(changes) == 0 {
		out.WriteString("It changed nothing at those paths.\n")
	}
	const noteRoom = 160
	for i, c := range changes {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		part := h.diffOf(c)
		shown, used := text.Show([]byte(part), max(0, budget-noteRoom-out.Len()))
		if used < len(part) {
			fmt.Fprintf(&out, "%s[Cut here, with %s not shown in full. Choose some with paths.]\n",
				shown[:strings.LastIndexByte(shown, '\n')+1], plural(len(changes)-i, "path"))
			break
		}
		out.WriteString(shown)
	}
	return strings.TrimSuffix(out.String(), "\n"), nil
}

func (h *History) stepForDiff(ctx context.Context, id int) (Step, []change, error) {
	if err := h.lockTxUpToDate(ctx); err != nil {
		return Step{}, nil, err
	}
	defer h.unlockTx()
	ids, err := h.store.idsFrom(id)
	if err != nil {
		return Step{}, nil, err
	}
	return h.readStep(ids[0])
}

func (h *History) diffOf(c change) string {
	h.diffing.Lock()
	defer h.diffing.Unlock()
	name := h.nameOf(c)
	switch {
	case c.gitRefsChanged() && !c.gitConfigChanged():
		return "modified git's HEAD, a branch, a tag or the stash (not covered)\n"
	case c.gitConfigChanged():
		return "modified the config or a hook in " + name + " (not covered)\n"
	case !c.undoable():
		return fmt.Sprintf("%s %s (not covered: %s)\n", c.verb(), name, c.skipReason())
	}
	head := c.verb() + " " + name
	if c.before.exists() && c.after.exists() && c.before.mode != c.after.mode {
		head += fmt.Sprintf(" (mode %o to %o)", c.before.mode, c.after.mode)
	} else if c.before.isLink() || c.after.isLink() {
		head += " (symbolic link)"
	}
	if p, _ := h.locate(c.path); h.hidden(c.path) || p.CheckExtension() != nil {
		return head + "\n"
	}
	if c.before.isDir() && c.after.isDir() || c.before.hash == c.after.hash {
		return head + "\n"
	}
	before, why := h.textOf(c.before)
	after, whyAfter := h.textOf(c.after)
	if why = cmp.Or(why, whyAfter); why == "" && before == after && c.before.isFile() && c.after.isFile() {
		why = "only its encoding"
	}
	if why != "" {
		return fmt.Sprintf("%s (%s; %d to %d bytes)\n", head, why, c.before.size, c.after.size)
	}
	label := func(s state) string {
		if s.stored() {
			return name
		}
		return "/dev/null"
	}
	return head + "\n" + udiff.Unified(label(c.before), label(c.after), before, after)
}

// textOf returns the content as text, or the reason why it cannot be shown.
func (h *History) textOf(s state) (content, why string) {
	switch {
	case !s.exists() || s.isDir():
		return "", ""
	case !s.stored():
		return "", s.skipReason.String()
	case s.size > maxDiffed:
		return "", "too large to compare"
	}
	var raw bytes.Buffer
	if err := h.objects.copyTo(&raw, s.hash); err != nil {
		return "", obstacle(err)
	}
	if _, binary := text.Sniff(raw.Bytes()); binary {
		return "", "binary"
	}
	decoded := text.Decode(raw.Bytes())
	if strings.Count(decoded, "\n") > maxDiffedLines {
		return "", "too many lines to compare"
	}
	if s.isLink() {
		decoded += "\n"
	}
	return decoded, ""
}
