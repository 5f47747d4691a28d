package jobs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

func randomText(random *rand.Rand, runes int) string {
	var text strings.Builder
	for range runes {
		text.WriteRune([]rune("ab\né世🙂")[random.IntN(6)])
	}
	return text.String()
}

func inPieces(random *rand.Rand, text string, largest int, write func([]byte)) {
	for text != "" {
		n := min(len(text), 1+random.IntN(largest))
		write([]byte(text[:n]))
		text = text[n:]
	}
}

func TestAnExcerptIsTheTrueStartAndEndWithATrueCount(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text, e := randomText(random, random.IntN(200)), Excerpt{half: 1 + random.IntN(60)}
		inPieces(random, text, 1+random.IntN(150), e.add)
		limit := random.IntN(150)
		got, dropped := e.Fit(limit)
		head, tail, _ := strings.Cut(got, fmt.Sprintf("\n[... %d bytes omitted ...]\n", dropped))
		room := min(limit, 2*e.half)
		if !strings.HasPrefix(text, head) || !strings.HasSuffix(text, tail) || len(head)+int(dropped)+len(tail) != len(text) ||
			len(head)+len(tail) > room || (dropped == 0) != (len(text) <= room) || !utf8.ValidString(got) || len(e.tail) > 2*e.half {
			t.Fatalf("%q with half %d in %d bytes gave %q", text, e.half, limit, got)
		}
	}
}

func TestPagesAreTheStreamButForOneCountedGap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	block := randomText(random, 50021)
	for _, size := range []int{0, 100, LogHead, LogHead + 1, 3 * LogHead, LogHead + LogTail, LogHead + LogTail + 7, 2*LogTail + 12345} {
		text := string(trimPartialEnd([]byte(strings.Repeat(block, size/len(block)+1)[:size])))
		l := newLog(t.TempDir())
		inPieces(random, text, 100_000, func(p []byte) { _, _ = l.Write(p) })
		var skipped int64
		for page := (Page{Left: 1}); page.Left > 0; {
			from := page.Next
			page = l.read(from, 4+random.IntN(60_000), true)
			skipped += page.Skipped
			whole := utf8.ValidString(page.Text) || page.Next == LogHead
			if !whole || !strings.HasSuffix(text[from:page.Next], page.Text) || page.Skipped == 0 && text[from:page.Next] != page.Text || page.Next+page.Left != int64(len(text)) {
				t.Fatalf("of %d bytes, the page from %d to %d is wrong", len(text), from, page.Next)
			}
		}
		if want := int64(max(0, len(text)-LogHead-LogTail)); skipped != want {
			t.Errorf("of %d bytes, %d were skipped; want %d", len(text), skipped, want)
		}
		if l.ring != nil {
			if info, _ := l.ring.Stat(); info.Size() > LogTail {
				t.Errorf("the file has %d bytes", info.Size())
			}
		}
		if left, _ := os.ReadDir(l.dir); len(left) > 0 {
			t.Errorf("%v would outlast a crash", left)
		}
		l.close()
	}
}

func TestAPageWaitsForTheRestOfACharacter(t *testing.T) {
	l := newLog(t.TempDir())
	_, _ = l.Write([]byte("a世")[:3])
	if page := l.read(0, 100, false); page.Text != "a" || page.Next != 1 {
		t.Errorf("while the job runs: %+v", page)
	}
	if page := l.read(1, 100, true); page.Next != 3 {
		t.Errorf("once it has ended: %+v", page)
	}
}

func TestALogWithNoDiskKeepsItsStartAndCountsTheRest(t *testing.T) {
	l := newLog(t.TempDir() + "/absent")
	if n, err := l.Write(make([]byte, LogHead+500)); n != LogHead+500 || err != nil {
		t.Fatal(n, err)
	}
	first := l.read(0, 2*LogHead, true)
	if rest := l.read(first.Next, 100, true); len(first.Text) != LogHead || rest.Skipped != 500 || rest.Left != 0 {
		t.Errorf("got %d bytes, then %+v", len(first.Text), rest)
	}
}
