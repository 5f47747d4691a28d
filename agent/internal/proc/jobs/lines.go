package jobs

import (
	"iter"
	"strings"
)

// Lines yields each line of the job's output that is still kept, from a cursor
// on, together with the line's own cursor. A very long line comes in pieces.
func (j *Job) Lines(cursor int64) iter.Seq2[int64, string] {
	const pageSize = 256 << 10
	return func(yield func(int64, string) bool) {
		// The end is fixed first, since a job may print faster than it is read.
		j.transcript.mu.Lock()
		pending := j.transcript.pending()
		end, _ := j.log.growth()
		j.transcript.mu.Unlock()
		if cursor < 0 {
			cursor = max(0, end+cursor)
		}
		for cursor < end {
			page := j.Page(cursor, pageSize)
			if page.Text == "" {
				break
			}
			cursor = page.Next - int64(len(page.Text))
			if lines := strings.LastIndexByte(page.Text, '\n') + 1; len(page.Text) > pageSize/2 && lines > 0 {
				page.Text = page.Text[:lines]
			}
			for line := range strings.Lines(page.Text) {
				if cursor >= end {
					break
				}
				if !yield(cursor, strings.TrimSuffix(line, "\n")) {
					return
				}
				cursor += int64(len(line))
			}
		}
		for line := range strings.Lines(pending) {
			if !yield(end, strings.TrimSuffix(line, "\n")) {
				return
			}
		}
	}
}
