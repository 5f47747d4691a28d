package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"unicode/utf8"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/internal/fault"
)

const (
	chunkSize = 64 << 10
	// maxCounted is the size of the largest file whose lines are counted.
	maxCounted = 256 << 20
)

// Position is a place in a text.
type Position struct {
	// Line counts from 1, or back from the end when negative. Zero is 1.
	Line int
	// Column is the number of bytes of the line that come before the place.
	Column int
}

// Window is the part of a file that is wanted.
type Window struct {
	From Position
	// Lines is the most lines to read; zero sets no limit.
	Lines int
	// Bytes is the most text to return. ImageBytes is the size of the largest image to return.
	Bytes, ImageBytes int
	// CountLines asks for the Page's TotalLines, which takes a pass over the whole file.
	CountLines bool
}

// Page is part of a text file, or the description of a binary one.
type Page struct {
	Path roots.Path
	Size int64
	// TotalLines is 0 if it was not asked for, or if the file is too large to count.
	TotalLines int
	// FirstLine is the number of the page's first line. It counts from the end only if the window
	// does and the lines were not counted.
	FirstLine int

	// Text is valid UTF-8, with the file's own line endings and no BOM.
	Text string
	// Replaced is set when bytes that are not UTF-8 were shown as U+FFFD.
	Replaced bool
	// LoneCR is set when the file's lines end in a lone CR, and so count as one.
	LoneCR bool
	// Next is where the following page starts, or nil at the end of the file. Its line is
	// counted from the same end as FirstLine.
	Next *Position
	// Cut is set when the page ended at the window's Bytes, and not at its Lines.
	Cut bool

	// MediaType is set for a binary file. Image is set if a model can view it and the window
	// has room for it.
	MediaType string
	Image     []byte
	// BadImage says why a model's API would refuse the image.
	BadImage error
}

// IsImage reports whether the file is in a format that models can view.
func (p Page) IsImage() bool {
	_, ok := imageFormats[p.MediaType]
	return ok
}

// Read returns the part of a file that window selects. Its memory depends on the window, and
// not on the file's size.
func (w *Workspace) Read(ctx context.Context, name string, window Window) (Page, error) {
	p, err := w.file(name, roots.Path.CheckRead)
	if err != nil {
		return Page{}, err
	}
	file, stat, err := p.Open()
	if err != nil {
		return Page{}, roots.Explain("read", p.String(), err)
	}
	defer file.Close()
	page := Page{Path: p, Size: stat.Size}
	err = page.fill(ctx, file, window)
	return page, roots.Explain("read", p.String(), err)
}

func (p *Page) fill(ctx context.Context, file *os.File, window Window) error {
	// MultiReader remembers the end of the file, which saves a read for each further look at it.
	in := bufio.NewReaderSize(io.MultiReader(file), int(min(max(p.Size+1, 512), chunkSize)))
	head, err := in.Peek(min(text.HeadSize, in.Size()))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	enc, binary := text.Sniff(head)
	if binary {
		if p.MediaType = http.DetectContentType(head); p.IsImage() && p.Size <= int64(window.ImageBytes) {
			data := make([]byte, p.Size)
			if _, err := io.ReadFull(in, data); err != nil {
				return err
			}
			if p.BadImage = imageFormats[p.MediaType].check(data); p.BadImage == nil {
				p.Image = data
			}
		}
		return nil
	}

	p.LoneCR = text.HasOnlyCR(head)

	if window.CountLines && p.Size <= maxCounted && p.Size > int64(len(enc.BOM())) {
		if _, p.TotalLines, err = lastLines(ctx, file, p.Size, enc, math.MaxInt); err != nil {
			return err
		}
	}
	if window.From.Line < 0 {
		start, found, err := lastLines(ctx, file, p.Size, enc, -max(window.From.Line, -1<<62))
		if err != nil {
			return err
		}
		window.From.Line = -found
		in.Reset(io.NewSectionReader(file, start, p.Size-start))
	} else {
		window.From.Line = max(window.From.Line, 1)
		_, _ = in.Discard(len(enc.BOM())) // Those bytes are in the buffer.
	}
	if enc.Wide() {
		in = bufio.NewReaderSize(enc.Codec().NewDecoder().Reader(in), chunkSize)
	}
	if err := p.skipTo(ctx, in, window.From); err != nil {
		return err
	}
	if window.From.Line < 0 && p.TotalLines > 0 {
		window.From.Line += p.TotalLines + 1
	}
	p.FirstLine = window.From.Line
	return p.take(in, window)
}

// lastLines finds where the last n lines start, reading back from the end. It
// finds fewer in a file that has fewer.
func lastLines(ctx context.Context, file *os.File, size int64, enc text.Encoding, n int) (start int64, found int, err error) {
	newline, _ := enc.Codec().NewEncoder().Bytes([]byte{'\n'})
	unit, first := int64(len(newline)), int64(len(enc.BOM()))
	chunk := make([]byte, min(size, chunkSize))
	// The last character is left out: if it is a newline, no line follows it.
	for end := size - size%unit - unit; end > first; {
		from := max(first, end-chunkSize)
		rest := chunk[:end-from]
		if _, err := file.ReadAt(rest, from); err != nil || ctx.Err() != nil {
			return 0, 0, errors.Join(err, ctx.Err())
		}
		for i := bytes.LastIndex(rest, newline); i >= 0; i = bytes.LastIndex(rest, newline) {
			if int64(i)%unit == 0 {
				if found++; found == n {
					return from + int64(i) + unit, found, nil
				}
			}
			rest = rest[:i+len(newline)-1]
		}
		end = from
	}
	return first, found + 1, nil
}

// skipTo discards what comes before at. For a line that is counted from the end, in is already
// at that line.
func (p *Page) skipTo(ctx context.Context, in *bufio.Reader, at Position) error {
	lines, unfinished := 0, 0
	for lines < at.Line-1 {
		chunk, err := in.Peek(in.Size())
		if len(chunk) == 0 && errors.Is(err, io.EOF) {
			break
		} else if len(chunk) == 0 || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		chunk = firstLines(chunk, at.Line-1-lines)
		lines, unfinished = lines+bytes.Count(chunk, []byte{'\n'}), 1
		if chunk[len(chunk)-1] == '\n' {
			unfinished = 0
		}
		_, _ = in.Discard(len(chunk))
	}
	if _, err := in.Peek(1); at.Line > 1 && errors.Is(err, io.EOF) {
		return fault.New(fault.InvalidArgument, "%s has %d lines, so there is no line %d", p.Path, lines+unfinished, at.Line).
			Next("Use a smaller offset, or a negative one to count from the end.")
	}
	for left := at.Column; left > 0; {
		chunk, _ := in.Peek(min(left, in.Size()))
		if len(chunk) == 0 || bytes.IndexByte(chunk, '\n') >= 0 {
			return fault.New(fault.InvalidArgument, "line %d of %s ends before column %d", at.Line, p.Path, at.Column).
				Next("Use a smaller column, or none.")
		}
		skipped, _ := in.Discard(len(chunk))
		left -= skipped
	}
	return nil
}

// firstLines gives the first n lines of chunk, or all of it.
func firstLines(chunk []byte, n int) []byte {
	if bytes.Count(chunk, []byte{'\n'}) < n {
		return chunk
	}
	end := 0
	for range n {
		end += bytes.IndexByte(chunk[end:], '\n') + 1
	}
	return chunk[:end]
}

// take reads the text of the page. The page ends at the end of a line, unless its first line
// is too long to fit.
func (p *Page) take(in io.Reader, window Window) error {
	// The extra bytes tell whether more follows, and finish the last character.
	most := int64(window.Bytes) + utf8.UTFMax
	buffer := bytes.NewBuffer(make([]byte, 0, min(p.Size, most)+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(in, most)); err != nil {
		return err
	}
	wanted := buffer.Bytes()
	if window.Lines > 0 {
		wanted = firstLines(wanted, window.Lines)
	}
	var used int
	p.Text, used = text.Show(wanted, window.Bytes)
	p.Cut = used < len(wanted)
	if whole := bytes.LastIndexByte(wanted[:used], '\n') + 1; p.Cut && whole > 0 {
		p.Text, used = p.Text[:strings.LastIndexByte(p.Text, '\n')+1], whole
	}
	p.Replaced = len(p.Text) != used
	if used < buffer.Len() {
		p.Next = &Position{Line: window.From.Line + strings.Count(p.Text, "\n")}
		if p.Next.Line == window.From.Line {
			p.Next.Column = window.From.Column + used
		}
	}
	return nil
}
