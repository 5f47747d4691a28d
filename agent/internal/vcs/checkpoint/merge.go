package checkpoint

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"

	"bulkhead/agent/internal/fs/text"
)

// maxDiffTime is how long the search for the fewest changed lines of one file goes on.
// After that the edits are still right, but larger than they need be.
const maxDiffTime = 2 * time.Second

// lineEdits returns the edits of whole lines that turn before into after. It does not
// use udiff.Lines, which joins all the rest into one edit after a hundred differences.
func lineEdits(before, after string) (edits []udiff.Edit) {
	at := 0
	for _, part := range diff.DoWithTimeout(before, after, maxDiffTime) {
		if part.Type == diffmatchpatch.DiffEqual {
			at += len(part.Text)
			continue
		}
		if len(edits) == 0 || edits[len(edits)-1].End != at {
			edits = append(edits, udiff.Edit{Start: at, End: at})
		}
		if last := &edits[len(edits)-1]; part.Type == diffmatchpatch.DiffInsert {
			last.New += part.Text
		} else {
			at += len(part.Text)
			last.End = at
		}
	}
	return edits
}

// mergeLines makes both ours' and theirs' changes to base. It fails if they change the
// same line in different ways, or add different lines at the same place. udiff.Merge
// would accept some of those.
func mergeLines(base, ours, theirs string) (string, bool) {
	edits := append(lineEdits(base, ours), lineEdits(base, theirs)...)
	udiff.SortEdits(edits)
	edits = slices.Compact(edits)
	for i := 1; i < len(edits); i++ {
		first, second := edits[i-1], edits[i]
		endsMidLine := first.New != "" && !strings.HasSuffix(first.New, "\n")
		if second.Start < first.End || second.End == first.Start || endsMidLine {
			return "", false
		}
	}
	merged, err := udiff.Apply(base, edits)
	return merged, err == nil
}

// mergeValue is a three-way merge of something that has no parts.
func mergeValue[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

// keepLaterEdits makes an action take back only its step's part of a file that has
// changed again since the step left it as base. If it cannot, it returns the conflict.
func (p *plan) keepLaterEdits(a *action, base state) (conflict string) {
	if slices.ContainsFunc([]state{base, a.now, a.want}, func(s state) bool { return !s.isFile() || !s.stored() }) {
		return changedSince
	}
	merged, ok := a.want, false
	if merged.mode, ok = mergeValue(base.mode, a.now.mode, a.want.mode); !ok {
		return "its mode has " + changedSince
	}
	if merged.hash, ok = mergeValue(base.hash, a.now.hash, a.want.hash); !ok {
		if merged.hash, merged.size, conflict = p.mergeContents(base, a.now, a.want); conflict != "" {
			return conflict
		}
	} else if merged.hash == a.now.hash {
		merged.size = a.now.size
	}
	merged.owner = a.now.owner
	a.want, a.merged = merged, true
	return ""
}

// mergeContents stores the merge of two versions of a text file.
func (h *History) mergeContents(base, ours, theirs state) (_ plumbing.Hash, size int64, conflict string) {
	fail := func(why string) (plumbing.Hash, int64, string) {
		return plumbing.ZeroHash, 0, changedSince + "; " + why
	}
	var texts []string
	var encodings []text.Encoding
	for _, s := range []state{base, ours, theirs} {
		raw, why := h.comparableContent(s)
		if why != "" {
			return fail(why)
		}
		encoding, _ := text.Sniff(raw)
		decoded := text.Decode(raw)
		if !bytes.Equal(encode(decoded, encoding), raw) {
			return fail("not valid " + string(encoding))
		}
		texts, encodings = append(texts, decoded), append(encodings, encoding)
	}
	encoding, encodingOK := mergeValue(encodings[0], encodings[1], encodings[2])
	merged, ok := mergeLines(texts[0], texts[1], texts[2])
	if !ok || !encodingOK {
		return fail("in the same lines")
	}
	raw := encode(merged, encoding)
	hash, err := h.objects.put(bytes.NewReader(raw), int64(len(raw)))
	if err != nil {
		return fail(obstacle(err))
	}
	return hash, int64(len(raw)), ""
}

// encode is the reverse of text.Decode.
func encode(content string, encoding text.Encoding) []byte {
	raw, _ := encoding.Codec().NewEncoder().Bytes([]byte(content)) // It replaces what it cannot encode.
	return append([]byte(encoding.BOM()), raw...)
}
