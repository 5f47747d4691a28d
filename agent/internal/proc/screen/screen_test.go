package screen

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// render writes output in pieces of a given size, and returns the whole log.
func render(t *testing.T, open func(io.Writer) io.WriteCloser, output string, size int) string {
	t.Helper()
	var log strings.Builder
	renderer := open(&log)
	for piece := range slices.Chunk([]byte(output), size) {
		if _, err := renderer.Write(piece); err != nil {
			t.Fatal(err)
		}
	}
	if err := renderer.Close(); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

func openLines(log io.Writer) io.WriteCloser    { return NewLines(log) }
func openTerminal(log io.Writer) io.WriteCloser { return NewTerminal(log, func([]byte) {}) }

func expectRendering(t *testing.T, open func(io.Writer) io.WriteCloser, cases map[string]string) {
	t.Helper()
	for output, want := range cases {
		for _, size := range []int{1, 3, 1 << 20} {
			if got := render(t, open, output, size); got != want {
				t.Errorf("%.80q in pieces of %d gave %.80q, want %.80q", output, size, got, want)
			}
		}
	}
}

func TestLinesKeepWhatAPersonWouldSee(t *testing.T) {
	long := strings.Repeat("x", 500)
	expectRendering(t, openLines, map[string]string{
		"a\tb  \n\n世界 \xe9\n" + long:                   "a\tb  \n\n世界 \xe9\n" + long,
		"\x1b[1;31mred\x1b[0m\n":                       "red\n",
		"\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\n":   "link\n",
		"\x1b[31mcaf\xe9 \x9bau lait\x1b[0m\n":         "caf\xe9 \x9bau lait\n",
		"one\r\ntwo\r\r\n":                             "one\ntwo\n",
		"\r1%\r50%\r100%\ndone":                        "100%\ndone",
		"1%\r2%\r\x1b[K":                               "2%",
		"\x1b[2K\x1b[1Gfirst\x1b[2K\x1b[1Gsecond\n":    "second\n",
		"wait |\b/\b-\bok\n":                           "wait ok\n",
		"\b\b世\b界 5%\b\b":                              "界 5%",
		strings.Repeat("\rframe", 20_000) + "\rlast\n": "last\n",
	})
}

func TestLinesHoldLittleOfAnEndlessLine(t *testing.T) {
	var log strings.Builder
	lines := NewLines(&log)
	for range 100 {
		_, _ = io.WriteString(lines, strings.Repeat("x", 10_000))
	}
	if held := len(lines.Pending()); held > maxLine || held+log.Len() != 1_000_000 {
		t.Errorf("%d bytes are held and %d logged", held, log.Len())
	}
}

func TestATerminalKeepsWhatAPersonWouldSee(t *testing.T) {
	var many strings.Builder
	for i := range 2000 {
		fmt.Fprintln(&many, i)
	}
	expectRendering(t, openTerminal, map[string]string{
		"\x1b[31m世界\x1b[0m\r\n> ":                                        "世界\n>",
		"a 1%\r\nb 1%\r\n\x1b[2Aa done\r\nb done\r\n":                    "a done\nb done\n",
		strings.Repeat("x", Columns+1):                                   strings.Repeat("x", Columns) + "\nx",
		"before\r\n\x1b[H\x1b[2J\x1b[3Jafter\r\n":                        "before\nafter\n",
		"before\r\n\x1b[?1049h" + many.String() + "\x1b[?1049lafter\r\n": "before\nafter\n",
		strings.ReplaceAll(many.String(), "\n", "\r\n"):                  many.String(),
		"x\x1b[2000000000b":                                              "x",
	})
}

func TestATerminalAnswersQuestionsAndFollowsTheArrowMode(t *testing.T) {
	answers := make(chan string, 1)
	terminal := NewTerminal(io.Discard, func(p []byte) { answers <- string(p) })
	defer terminal.Close() //nolint:errcheck // The log discards.
	up, _ := ParseKey("Up")
	before := terminal.Encode(up)
	_, _ = io.WriteString(terminal, "ab\x1b[?1h\x1b[6n")
	if answer, after := <-answers, terminal.Encode(up); answer != "\x1b[1;3R" || before != "\x1b[A" || after != "\x1bOA" {
		t.Errorf("the answer was %q, and up went from %q to %q", answer, before, after)
	}
}

func TestOddOutputNeitherCrashesNorGrowsATerminal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []int{0, 1, 2, 6, 39, 40, 41, 69, 119, 120, 121, 1047, 1049, 5000, 1 << 30}
	pick := func() int { return numbers[random.IntN(len(numbers))] }
	for range 30 {
		terminal := NewTerminal(io.Discard, func([]byte) {})
		for range 1000 {
			_, _ = fmt.Fprintf(terminal, "\x1b[%s%d;%d%ca世\t\n\x1b%c%s", []string{"", "?"}[random.IntN(2)], pick(), pick(), '@'+random.IntN(63),
				'0'+random.IntN(79), []byte{byte(random.Uint32()), byte(random.Uint32())})
		}
		if rows := strings.Count(terminal.Pending(), "\n"); rows > Rows {
			t.Errorf("the screen has %d rows", rows)
		}
		_, _ = io.WriteString(terminal, "\x1bc\x1b[?1049h"+strings.Repeat("x", 3000*Columns))
		var memory runtime.MemStats
		runtime.GC()
		if runtime.ReadMemStats(&memory); memory.HeapAlloc > 24<<20 {
			t.Fatalf("the heap has %d bytes", memory.HeapAlloc)
		}
		_ = terminal.Close()
	}
}
