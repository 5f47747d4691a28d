package search

import (
	"bytes"
	"context"
	"errors"
	"io"

	"bulkhead/agent/internal/fs/text"
)

const (
	// bufferSize fits the processor's cache, and nearly every source file.
	bufferSize = 128 << 10
	// excerptSize is the most that is shown of one line.
	excerptSize = 400
	ellipsis    = "…"
)

var errBinary = errors.New("the file is binary")

// scanner finds the matching lines of one file after another. Its buffer has a fixed size,
// however long the files and their lines are.
type scanner struct {
	needles []needle
	// found caches, for each needle, where it next occurs in the block.
	found     []int
	automaton *dfa
	context   Context
	buffer    []byte
	// report is called with each line to show. It returns false if it wants no more of this
	// file.
	report func(Line) bool

	progress
}

// progress is the state of the scan of one file.
type progress struct {
	path   string
	source io.Reader
	// pending is the part of the buffer that is read and not yet searched.
	pending        []byte
	ended, stopped bool
	// loneCR is set for a file whose lines end in a lone CR.
	loneCR bool
	// number is the line number of the first pending line.
	number int
	// recent are the unreported lines just before that one. contextDue is the number of lines
	// that must still be reported after the last match.
	recent     []Line
	contextDue int
}

func newScanner(p *pattern, context Context, size int, report func(Line) bool) *scanner {
	return &scanner{
		needles: p.needles, found: make([]int, len(p.needles)), automaton: newDFA(p.program),
		context: context, buffer: make([]byte, size+1), report: report,
	}
}

func (s *scanner) scan(ctx context.Context, path string, source io.Reader) error {
	s.progress = progress{path: path, source: source, number: 1}
	if err := s.fill(ctx); err != nil {
		return err
	}
	enc, binary := text.Sniff(s.pending)
	if binary {
		return errBinary
	}
	if s.pending = s.pending[len(enc.BOM()):]; enc.Wide() {
		s.source = enc.Codec().NewDecoder().Reader(io.MultiReader(bytes.NewReader(bytes.Clone(s.pending)), source))
		s.pending, s.ended = nil, false
	}
	for first := true; !s.stopped; first = false {
		if err := s.fill(ctx); err != nil {
			return err
		}
		if first {
			s.loneCR = text.HasOnlyCR(s.pending)
		}
		if s.ended {
			s.searchLines(s.withFinalNewline())
			break
		}
		if end := bytes.LastIndexByte(s.pending, '\n') + 1; end > 0 {
			s.searchLines(s.pending[:end])
			s.pending = s.pending[end:]
		} else if err := s.searchLongLine(ctx); err != nil {
			return err
		}
	}
	return nil
}

// fill moves the pending bytes to the front of the buffer and reads until the buffer is full.
// It leaves one byte free for withFinalNewline.
func (s *scanner) fill(ctx context.Context) error {
	if s.ended || len(s.pending) == len(s.buffer)-1 {
		return nil
	}
	kept := copy(s.buffer, s.pending)
	n, err := io.ReadFull(s.source, s.buffer[kept:len(s.buffer)-1])
	s.pending = s.buffer[:kept+n]
	if s.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); s.ended || err == nil {
		return ctx.Err()
	}
	return err
}

// withFinalNewline gives the rest of a file that has been read to its end, adding a newline if
// that is missing.
func (s *scanner) withFinalNewline() []byte {
	if n := len(s.pending); n > 0 && s.pending[n-1] != '\n' {
		return append(s.pending, '\n')
	}
	return s.pending
}

// searchLines searches a block of whole lines.
func (s *scanner) searchLines(block []byte) {
	for i := range s.found {
		s.found[i] = -1
	}
	done := 0
	for !s.stopped {
		at, ok := s.nextMatch(block, done)
		if !ok {
			break
		}
		start, end := lineAt(block, at)
		s.skipLines(block[done:start])
		s.emit(excerpt(block[start:end], at-start), true)
		done = end
	}
	// Most files end here with no match, and their lines are never counted.
	if !s.ended || s.contextDue > 0 {
		s.skipLines(block[done:])
	}
}

// nextMatch gives an offset in the first matching line that starts at or after from.
func (s *scanner) nextMatch(block []byte, from int) (at int, ok bool) {
	for from < len(block) {
		end := len(block)
		if len(s.needles) > 0 {
			candidate := len(block)
			for i := range s.needles {
				if s.found[i] < from {
					s.found[i] = s.needles[i].index(block, from)
				}
				candidate = min(candidate, s.found[i])
			}
			if candidate == len(block) {
				break
			}
			from, end = lineAt(block, candidate)
		}
		if state, at := s.automaton.run(lineStart, block[from:end]); state == matched {
			return from + at, true
		}
		from = end
	}
	return 0, false
}

// lineAt gives the bounds of the line that holds at, with its newline.
func lineAt(block []byte, at int) (start, end int) {
	return bytes.LastIndexByte(block[:at], '\n') + 1, at + bytes.IndexByte(block[at:], '\n') + 1
}

// skipLines counts lines that do not match, and keeps those that may be needed as context.
func (s *scanner) skipLines(lines []byte) {
	for s.contextDue > 0 && len(lines) > 0 {
		_, end := lineAt(lines, 0)
		s.emit(excerpt(lines[:end], 0), false)
		lines = lines[end:]
	}
	last := len(lines)
	for n := 0; n < s.context.Before && last > 0; n++ {
		last, _ = lineAt(lines, last-1)
	}
	s.number += bytes.Count(lines[:last], []byte{'\n'})
	for line := range bytes.Lines(lines[last:]) {
		s.emit(excerpt(line, 0), false)
	}
}

// emit handles the next line. It reports the line, or keeps it in case a match follows.
func (s *scanner) emit(shown string, match bool) {
	s.recent = append(s.recent, Line{Path: s.path, Number: s.number, Text: shown, Match: match})
	s.number++
	switch {
	case match:
		s.contextDue = s.context.After
	case s.contextDue > 0:
		s.contextDue--
	default:
		s.recent = s.recent[max(0, len(s.recent)-s.context.Before):]
		return
	}
	for _, line := range s.recent {
		s.stopped = s.stopped || !s.report(line)
	}
	s.recent = s.recent[:0]
}

// searchLongLine streams a line that fills the buffer through the automaton.
func (s *scanner) searchLongLine(ctx context.Context) error {
	shown, state := excerpt(s.pending, 0), lineStart
	for first := true; ; first = false {
		end := bytes.IndexByte(s.pending, '\n') + 1
		if end == 0 && s.ended {
			s.pending = append(s.pending, '\n')
			end = len(s.pending)
		}
		last := end > 0
		if !last {
			// Hold back the last character, which may be unfinished or the CR of a CRLF.
			end = text.RuneStart(s.pending, len(s.pending)-1)
		}
		if state != matched {
			var at int
			if state, at = s.automaton.run(state, s.pending[:end]); state == matched {
				shown = clip(s.pending[:end], at, !first, !last)
			}
		}
		if s.pending = s.pending[end:]; last {
			s.emit(shown, state == matched)
			return nil
		}
		if err := s.fill(ctx); err != nil {
			return err
		}
	}
}

// excerpt gives the text of a line. Of a long line it gives only the part around the offset
// at.
func excerpt(line []byte, at int) string { return clip(line, at, false, false) }

func clip(line []byte, at int, moreBefore, moreAfter bool) string {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	// The automaton stops at the end of a match, so show more of what precedes it.
	from := text.RuneStart(line, max(0, min(at-excerptSize*2/3, len(line)-excerptSize)))
	shown, used := text.Show(line[from:], excerptSize)
	if moreBefore || from > 0 {
		shown = ellipsis + shown
	}
	if moreAfter || from+used < len(line) {
		shown += ellipsis
	}
	return shown
}
