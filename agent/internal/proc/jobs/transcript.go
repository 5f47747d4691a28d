package jobs

import (
	"io"
	"strings"
	"sync"
	"time"

	"bulkhead/agent/internal/proc/screen"
)

// renderer is a screen.Lines or a screen.Terminal.
type renderer interface {
	io.WriteCloser
	Pending() string
	FullScreen() bool
}

// transcript is an interactive job's output as plain text. It consists of the
// log, which has what can no longer change, and then the renderer's pending text.
type transcript struct {
	mu       sync.Mutex
	renderer renderer // nil once the job has ended
	// shown is the pending text as the last read had it.
	shown string
	// active is the time of the last output or input, and printed that of the last output.
	active, printed time.Time
	// read is the time of the last read.
	read time.Time
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active = time.Now()
	t.printed = t.active
	if t.renderer == nil {
		return len(p), nil
	}
	return t.renderer.Write(p)
}

func (t *transcript) noteActivity() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.active = time.Now()
}

func (t *transcript) lastActivity() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.active
}

func (t *transcript) hasUnread() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.printed.After(t.read)
}

// showsPrompt reports whether the output ends in an unfinished line.
func (t *transcript) showsPrompt() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	pending := t.pending()
	return pending != "" && !strings.HasSuffix(pending, "\n")
}

// pending needs t.mu.
func (t *transcript) pending() string {
	if t.renderer == nil {
		return ""
	}
	return t.renderer.Pending()
}

func (t *transcript) encode(key screen.Key) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if terminal, ok := t.renderer.(*screen.Terminal); ok {
		return terminal.Encode(key)
	}
	return string(key)
}

func (t *transcript) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.renderer != nil {
		_ = t.renderer.Close() // Writing to the log never fails.
		t.renderer = nil
	}
}

// Reading is a stretch of an interactive job's output.
type Reading struct {
	Start string
	// Omitted counts the bytes after Start that did not fit, and OmittedAt is their cursor.
	Omitted, OmittedAt int64
	// End is what follows the omitted bytes, if there are any.
	End string
}

// ReadNew returns about limit bytes of the output that no read has had yet. If
// there is more, it returns the start and the end, cut at lines where it can.
func (j *Job) ReadNew(limit int) Reading {
	t := &j.transcript
	t.mu.Lock()
	defer t.mu.Unlock()
	pending, shown := t.pending(), t.shown
	if t.renderer != nil && t.renderer.FullScreen() && pending != shown {
		shown = "" // A part of such a screen would make no sense.
	}
	cursor := j.Cursor()
	page := j.Page(cursor, limit+len(shown))
	end := page.Next + page.Left
	j.SetCursor(end)
	t.shown, t.read = pending, time.Now()

	text := page.Text
	if page.Left == 0 {
		text += pending
	}
	fresh := withoutShown(text, shown)
	if page.Left == 0 && page.Skipped == 0 && len(fresh) <= limit {
		return Reading{Start: fresh}
	}
	r := Reading{OmittedAt: cursor}
	if page.Skipped == 0 {
		r.Start = firstLines(fresh, limit/2)
		r.OmittedAt += int64(len(text) - len(fresh) + len(r.Start))
	}
	r.End = lastLines(j.Page(-int64(limit), limit).Text+pending, limit/2)
	r.Omitted = max(0, end+int64(len(pending)-len(r.End))-r.OmittedAt)
	return r
}

// ReadFrom is Page for an interactive job. The last page also has the text that
// may still change, if that fits. Later reads go on from the page's end.
func (j *Job) ReadFrom(cursor int64, limit int) Page {
	t := &j.transcript
	t.mu.Lock()
	defer t.mu.Unlock()
	page := j.Page(cursor, limit)
	if lines := strings.LastIndexByte(page.Text, '\n') + 1; page.Left > 0 && lines > 0 {
		cut := int64(len(page.Text) - lines)
		page.Text, page.Next, page.Left = page.Text[:lines], page.Next-cut, page.Left+cut
	}
	j.SetCursor(page.Next)
	t.shown = ""
	switch pending := t.pending(); {
	case page.Left > 0:
	case page.Text != "" && len(page.Text)+len(pending) > limit:
		page.Left = int64(len(pending))
	default:
		page.Text += lastLines(pending, limit)
		t.shown, t.read = pending, time.Now()
	}
	return page
}

// withoutShown drops the lines at the start of text that are the same in shown.
func withoutShown(text, shown string) string {
	for old := range strings.Lines(shown) {
		line, rest, _ := strings.Cut(text, "\n")
		if line != strings.TrimSuffix(old, "\n") {
			break
		}
		text = rest
	}
	return text
}

// firstLines returns at most limit bytes from the start of text. It ends at a
// line's end unless that would lose more than half of them.
func firstLines(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if end := strings.LastIndexByte(text[:limit], '\n') + 1; end > limit/2 {
		return text[:end]
	}
	return string(trimPartialEnd([]byte(text[:limit])))
}

// lastLines is firstLines for the end of text.
func lastLines(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[len(text)-limit:]
	if start := strings.IndexByte(text, '\n') + 1; start > 0 && start < limit/2 {
		return text[start:]
	}
	return text[continuationBytes([]byte(text)):]
}
