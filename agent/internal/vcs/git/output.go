package git

import (
	"bytes"
	"errors"
	"strings"

	"bulkhead/agent/internal/fs/roots"
)

// errEnough is the write error that ends git once no more of its output would be shown.
var errEnough = errors.New("enough output")

// page is a sink that drops the first skip lines, and keeps the next room bytes.
type page struct {
	skip, room int
	kept       []byte
}

func (p *page) full() bool { return len(p.kept) > p.room }

func (p *page) Write(data []byte) (int, error) {
	rest := data
	for p.skip > 0 {
		var found bool
		if _, rest, found = bytes.Cut(rest, []byte("\n")); !found {
			return len(data), nil
		}
		p.skip--
	}
	p.kept = append(p.kept, rest[:min(len(rest), p.room+1-len(p.kept))]...)
	if p.full() {
		return len(data), errEnough
	}
	return len(data), nil
}

// text returns the whole lines that fit, or the start of the first line if even
// that is too long. complete is false if anything was cut.
func (p *page) text() (text string, lines int, complete bool) {
	text = strings.ToValidUTF8(string(p.kept), "\uFFFD")
	if len(text) <= p.room && !p.full() {
		return text, strings.Count(text, "\n"), true
	}
	text = text[:min(len(text), p.room)]
	if end := strings.LastIndexByte(text, '\n'); end >= 0 {
		return text[:end+1], strings.Count(text, "\n"), false
	}
	return strings.ToValidUTF8(text, ""), 1, false
}

// records splits a stream at each NUL.
type records struct{ partial []byte }

// split calls each for every complete record, until it returns false, and
// returns the data after that one.
func (r *records) split(data []byte, each func(record string) bool) (rest []byte) {
	for {
		record, after, found := bytes.Cut(data, []byte{0})
		r.partial = append(r.partial, record...)
		if !found {
			return nil
		}
		more := each(string(r.partial))
		if r.partial, data = r.partial[:0], after; !more {
			return data
		}
	}
}

// gitlinks is a sink that collects the paths of submodules from `ls-files --stage -z`.
type gitlinks struct {
	records
	paths []string
}

func (*gitlinks) full() bool { return false }

func (g *gitlinks) Write(data []byte) (int, error) {
	g.split(data, func(entry string) bool {
		if _, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") {
			g.paths = append(g.paths, path)
		}
		return true
	})
	return len(data), nil
}

// hiddenFilter is a sink that collects the hidden names in the list that
// `--raw -z` prints. If there are none, it passes on the patch that follows the list.
type hiddenFilter struct {
	records
	base   roots.Path
	patch  *page
	hidden []string

	pending int // names still to come in this entry
	inPatch bool
}

func (s *hiddenFilter) full() bool { return s.inPatch && (len(s.hidden) > 0 || s.patch.full()) }

func (s *hiddenFilter) Write(data []byte) (int, error) {
	rest := data
	if !s.inPatch {
		rest = s.split(data, s.readRecord)
	}
	if !s.inPatch {
		return len(data), nil
	}
	if len(s.hidden) > 0 {
		return len(data), errEnough
	}
	_, err := s.patch.Write(rest)
	return len(data), err
}

// readRecord reports whether the list goes on. Each entry is ":MODES HASHES STATUS"
// and then one name, or two for a copy or rename. An empty record ends the list.
func (s *hiddenFilter) readRecord(record string) bool {
	switch entry := strings.TrimLeft(record, "\n"); {
	case s.pending > 0:
		if s.pending--; s.base.Join(record).Hidden() {
			s.hidden = append(s.hidden, record)
		}
	case strings.HasPrefix(entry, ":"):
		status := entry[strings.LastIndexByte(entry, ' ')+1:]
		if s.pending = 1; strings.HasPrefix(status, "R") || strings.HasPrefix(status, "C") {
			s.pending = 2
		}
	case s.patch != nil:
		s.inPatch = true
	}
	return !s.inPatch
}
