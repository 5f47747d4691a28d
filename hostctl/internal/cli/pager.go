package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"bulkhead/hostctl/internal/program"
)

// page shows what write produces through a pager, which is a shell command. If
// the pager is "" or there is no shell, it goes straight to standard output.
func page(ctx context.Context, pager string, write func(io.Writer) error) error {
	shell := program.Find("sh")
	// Git names its default pager even where that is not installed.
	if pager == "" || shell == "" || (!strings.ContainsAny(pager, " \t$~'\"") && program.Find(pager) == "") {
		return write(os.Stdout)
	}
	input, toPager, err := os.Pipe()
	if err != nil {
		return err
	}
	paged := make(chan error, 1)
	go func() {
		defer input.Close()
		// The pager handles Ctrl-C itself. These options of less are the ones that git sets.
		_, err := program.Run(context.WithoutCancel(ctx), program.Call{
			Path: shell, Args: []string{"-c", pager}, Env: []string{"LESS=" + cmp.Or(os.Getenv("LESS"), "FRX")},
			Stdin: input, Stdout: os.Stdout, Stderr: os.Stderr, Interactive: true,
		})
		paged <- err
	}()
	if err = write(toPager); program.IsClosedPipe(err) {
		err = nil // The reader left before the end.
	}
	return errors.Join(err, toPager.Close(), <-paged)
}

// diffPainter prepares the lines of a diff for a terminal.
type diffPainter struct{ colour, inHunk bool }

// paint colours a line. A character that a terminal would act on or hide is shown
// as an escape sequence, since removing it would hide a part of the change.
func (p *diffPainter) paint(line string) string {
	const bold, red, green, cyan = "1", "31", "32", "36"
	style := ""
	switch {
	case strings.HasPrefix(line, "diff "):
		p.inHunk, style = false, bold
	case strings.HasPrefix(line, "@@"):
		p.inHunk, style = true, cyan
	case p.inHunk && strings.HasPrefix(line, "+"):
		style = green
	case p.inHunk && strings.HasPrefix(line, "-"):
		style = red
	}
	var text strings.Builder
	for _, r := range line {
		if r == '\t' || unicode.IsGraphic(r) {
			text.WriteRune(r)
		} else {
			text.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	if !p.colour || style == "" || os.Getenv("NO_COLOR") != "" {
		return text.String()
	}
	return "\x1b[" + style + "m" + text.String() + "\x1b[m"
}
