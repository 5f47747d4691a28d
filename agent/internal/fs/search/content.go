package search

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/walk"
	"bulkhead/internal/fault"
)

const (
	// maxPatternSize bounds the memory of parsing, where each \pL takes kilobytes.
	maxPatternSize = 16 << 10
	// maxInstructions bounds a compiled pattern, and with it the work per byte.
	maxInstructions = 20_000
)

// ContentQuery asks for the lines that match a pattern, in the file Path or in
// the text files below it.
type ContentQuery struct {
	Path string
	// Pattern has the syntax of package regexp unless Literal is set.
	Pattern             string
	Literal, IgnoreCase bool
	// Glob, if set, selects files, or with a leading "!" leaves them out.
	Glob           string
	Context        Context
	Report         Report
	IncludeIgnored bool
	Paging[Line]
}

// Context is the number of lines to add on each side of a match.
type Context struct{ Before, After int }

// Report says which lines a content search answers with.
type Report int

// The kinds of report. The last two give one Line for each file that matches, and no context.
const (
	EveryMatch Report = iota
	FirstMatch
	MatchCount // The Line has only a Path and a Count.
)

// Line is a matching line or one of its context.
type Line struct {
	// Path is absolute.
	Path   string
	Number int
	// Text is valid UTF-8 with no line ending. A long line is shortened, with "…" for what is
	// left out.
	Text  string
	Match bool
	Count int
}

// Content answers q.
func Content(ctx context.Context, set *roots.Set, q ContentQuery) (Answer[Line], error) {
	p, err := compile(q.Pattern, q.Literal, q.IgnoreCase)
	if err != nil {
		return Answer[Line]{}, err
	}
	top, err := start(set, q.Path)
	if err != nil {
		return Answer[Line]{}, err
	}
	selects, err := selector(top, q.Glob)
	if err != nil {
		return Answer[Line]{}, err
	}
	c := collect(q.Paging)
	scanners := sync.Pool{New: func() any { return newFileSearch(p, q, c) }}
	if stat, err := top.Lstat(); err != nil || walk.KindOf(stat.Mode) != walk.Directory {
		s := scanners.Get().(*fileSearch)
		err := scanNamed(ctx, s, top)
		if s.loneCR {
			c.loneCR(top.Abs)
		}
		return c.finish(), roots.Explain("search", top.String(), err)
	}

	skipIgnored := !q.IncludeIgnored && !walk.Ignored(top, true)
	var selected atomic.Bool
	err = c.walk(ctx, top, func(e *walk.Entry) bool {
		if !selects(e) || skipIgnored && e.Ignored() {
			return false
		}
		if e.Kind != walk.File || e.Path.CheckExtension() != nil {
			return true
		}
		if !selected.Load() { // Storing for every file would make the workers contend for one cache line.
			selected.Store(true)
		}
		fd, err := e.Dir().OpenFD(e.Name, unix.O_RDONLY, 0)
		if err == nil {
			s := scanners.Get().(*fileSearch)
			if err = s.search(ctx, e.Path.Abs, descriptor(fd)); s.loneCR {
				c.loneCR(e.Path.Abs)
			}
			scanners.Put(s)
			_ = unix.Close(fd)
		}
		if err != nil && !errors.Is(err, errBinary) && !errors.Is(err, fs.ErrNotExist) {
			c.unreadable(e.Path, err)
		}
		return false
	})
	c.answer.NoneSelected = q.Glob != "" && q.After.Path == "" && !selected.Load()
	return c.finish(), err
}

// fileSearch searches one file after another, and adds to a collector what the query's Report
// asks for.
type fileSearch struct {
	*scanner
	results *collector[Line]
	count   int
}

func newFileSearch(p *pattern, q ContentQuery, results *collector[Line]) *fileSearch {
	if q.Report != EveryMatch {
		q.Context = Context{}
	}
	s := &fileSearch{results: results}
	s.scanner = newScanner(p, q.Context, bufferSize, func(l Line) bool {
		if q.Report == MatchCount {
			s.count++
			return true
		}
		return results.add(walk.Key{Path: l.Path, Line: l.Number}, l) && q.Report == EveryMatch
	})
	return s
}

func (s *fileSearch) search(ctx context.Context, path string, source io.Reader) error {
	s.count = 0
	err := s.scan(ctx, path, source)
	if s.count > 0 {
		s.results.add(walk.Key{Path: path}, Line{Path: path, Count: s.count})
	}
	return err
}

// scanNamed searches a file that the caller named. Unlike a walk, it reports every reason to
// skip the file.
func scanNamed(ctx context.Context, s *fileSearch, p roots.Path) error {
	file, _, err := p.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := p.CheckExtension(); err != nil {
		return err
	}
	if err := s.search(ctx, p.Abs, file); !errors.Is(err, errBinary) {
		return err
	}
	return fault.New(roots.WrongType, "%s is binary, or UTF-16 without a byte order mark", p).Next("Only text can be searched.")
}

// selector compiles a ContentQuery's Glob. A glob that matches a directory selects all that
// the directory holds.
func selector(top roots.Path, pattern string) (func(*walk.Entry) bool, error) {
	if pattern == "" {
		return func(*walk.Entry) bool { return true }, nil
	}
	pattern, negated := strings.CutPrefix(pattern, "!")
	list, err := compileFrom(top, pattern)
	if negated {
		return func(e *walk.Entry) bool { return !list.Match(relative(top, e)) }, err
	}
	return func(e *walk.Entry) bool { return e.Kind == walk.Directory || list.Covers(relative(top, e)) }, err
}

// descriptor reads a file without the cost of creating an os.File.
type descriptor int

func (d descriptor) Read(buffer []byte) (int, error) {
	for {
		n, err := unix.Read(int(d), buffer)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case n == 0:
			err = io.EOF
		}
		return max(n, 0), err
	}
}

// pattern is a compiled query, which scanners share.
type pattern struct {
	program *syntax.Prog
	// If there are any needles, every matching line holds at least one of them.
	needles []needle
}

func compile(source string, literal, ignoreCase bool) (*pattern, error) {
	if source == "" {
		return nil, fault.New(fault.InvalidArgument, "the pattern is empty").Next("Give the text or the regular expression to find.")
	}
	if len(source) > maxPatternSize {
		return nil, fault.New(fault.TooLarge, "the pattern has %d bytes, and the limit is %d", len(source), maxPatternSize).
			Next("Shorten it, or split it over several searches.")
	}
	if literal {
		source = regexp.QuoteMeta(source)
	}
	flags := syntax.Perl
	if ignoreCase {
		flags |= syntax.FoldCase
	}
	tree, err := syntax.Parse(source, flags)
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "%w", err).
			Next("Set literal to find the text as it is. The syntax is RE2's, which has no lookaround and no backreferences.")
	}
	if needsNewline(tree) {
		return nil, fault.New(fault.InvalidArgument, "the pattern has a line break, but lines are searched one at a time").
			Next("Search for one of its lines, and set context to see the others.")
	}
	if instructions(tree) > maxInstructions {
		return nil, fault.New(fault.TooLarge, "the pattern is too large: with its repeats written out, it has more than %d parts", maxInstructions).
			Next("Shorten it, or lower its repeat counts.")
	}
	tree = tree.Simplify()
	program, err := syntax.Compile(tree)
	return &pattern{program: program, needles: needlesFor(tree)}, err
}

// instructions estimates the size of re's program without compiling it.
func instructions(re *syntax.Regexp) (n int) {
	for _, sub := range re.Sub {
		n += instructions(sub)
	}
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpConcat:
		return n
	case syntax.OpRepeat:
		return n*max(1, re.Min, re.Max) + max(0, re.Max-re.Min)
	default:
		return n + max(1, len(re.Sub)-1)
	}
}

func needsNewline(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral:
		return strings.ContainsRune(string(re.Rune), '\n')
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(re.Sub, needsNewline)
	default:
		return false
	}
}
