package screen

import (
	"bytes"
	"io"
	"slices"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// The size of a terminal, and its name for the TERM variable.
const (
	Columns = 120
	Rows    = 40
	Name    = "xterm-256color"
)

// batch is how many bytes the emulator gets before the lines that have scrolled
// off are taken from it. It keeps them as cells of over 100 bytes each.
const batch = 512

// Terminal renders output that was written to a pseudo-terminal.
type Terminal struct {
	log      io.Writer
	emulator *vt.Emulator
	finished []byte // lines on their way to the log

	fullScreen        bool
	applicationArrows bool
}

// NewTerminal returns a Terminal that writes to log the lines that leave the
// screen, and must be closed. A program can ask a terminal questions, such as
// where the cursor is. The answers go to answer, which must not block. A Terminal renders about 10
// MB a second, and takes about 2 MiB.
func NewTerminal(log io.Writer, answer func([]byte)) *Terminal {
	e := vt.NewEmulator(Columns, Rows)
	t := &Terminal{log: log, emulator: e}
	e.SetScrollbackSize(batch + Rows)
	e.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { t.applicationArrows = t.applicationArrows || mode == ansi.ModeCursorKeys },
		DisableMode: func(mode ansi.Mode) { t.applicationArrows = t.applicationArrows && mode != ansi.ModeCursorKeys },
	})
	// A handler that returns true takes the place of the emulator's own.
	e.RegisterCsiHandler(ansi.Command('?', 0, 'h'), func(modes ansi.Params) bool { return t.switchScreen(modes, true) })
	e.RegisterCsiHandler(ansi.Command('?', 0, 'l'), func(modes ansi.Params) bool { return t.switchScreen(modes, false) })
	// These ignore an order to erase the scrollback, a count that would keep the
	// emulator busy for minutes, and hyperlinks, each of which can hold megabytes.
	e.RegisterCsiHandler('J', func(params ansi.Params) bool { return first(params) == 3 })
	for command := int('@'); command <= '~'; command++ {
		e.RegisterCsiHandler(command, func(params ansi.Params) bool { return first(params) > Columns*Rows })
	}
	e.RegisterOscHandler(8, func([]byte) bool { return true })
	go func() {
		buf := make([]byte, 256)
		for n, err := e.Read(buf); err == nil; n, err = e.Read(buf) {
			answer(buf[:n])
		}
	}()
	return t
}

func first(params ansi.Params) int {
	n, _, _ := params.Param(0, 0)
	return n
}

// switchScreen enters or leaves the alternate screen, on which programs such as
// top draw, and reports whether the modes asked for that. The emulator's own
// alternate screen is not used, since its scrollback cannot be limited.
func (t *Terminal) switchScreen(modes ansi.Params, fullScreen bool) bool {
	if !slices.ContainsFunc(modes, func(p ansi.Param) bool { return slices.Contains([]int{47, 1047, 1049}, p.Param(0)) }) {
		return false
	}
	if fullScreen != t.fullScreen {
		t.takeScrollback()
		if screen := t.Pending(); fullScreen && screen != "" {
			t.finished = append(t.finished, strings.TrimSuffix(screen, "\n")+"\n"...)
		}
		t.fullScreen = fullScreen
		_, _ = t.emulator.WriteString(ansi.CursorHomePosition + ansi.EraseScreenBelow) // It fails only when closed.
	}
	return true
}

// Write takes the program's next output.
func (t *Terminal) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, batch) {
		if _, err := t.emulator.Write(piece); err != nil {
			return 0, err
		}
		t.takeScrollback()
	}
	_, err := t.log.Write(t.finished)
	t.finished = t.finished[:0]
	return len(p), err
}

func (t *Terminal) takeScrollback() {
	if !t.fullScreen {
		for _, line := range t.emulator.Scrollback().Lines() {
			t.finished = appendLine(t.finished, line)
		}
	}
	t.emulator.ClearScrollback()
}

func appendLine(text []byte, line uv.Line) []byte {
	for i := range line {
		text = append(text, line[i].Content...)
	}
	return append(bytes.TrimRight(text, " "), '\n')
}

// Pending returns the screen. It ends in a newline unless the cursor is on or
// above its last line of text, as it is at a prompt.
func (t *Terminal) Pending() string {
	var text []byte
	line := make(uv.Line, Columns)
	for y := range Rows {
		for x := range line {
			line[x] = *t.emulator.CellAt(x, y)
		}
		text = appendLine(text, line)
	}
	text = bytes.TrimRight(text, "\n")
	if len(text) > 0 && t.emulator.CursorPosition().Y > bytes.Count(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return string(text)
}

// FullScreen reports whether a program such as top has taken over the screen.
func (t *Terminal) FullScreen() bool { return t.fullScreen }

// Close writes the screen to the log.
func (t *Terminal) Close() error {
	_, err := io.WriteString(t.log, t.Pending())
	_ = t.emulator.Close() // It cannot fail.
	return err
}
