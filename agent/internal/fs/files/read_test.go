package files_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"bulkhead/agent/internal/fs/files"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/agent/internal/fs/text"
)

func TestFollowingPagesFromAnyLineGivesTheRestOfTheText(t *testing.T) {
	f := setUp(t, nil)
	random := rand.New(rand.NewPCG(4, 4))
	for round := range 400 {
		enc := []text.Encoding{text.UTF8, text.UTF8BOM, text.UTF16LE, text.UTF16BE}[round%4]
		// In UTF-16, the middle two hold a newline's bytes across a character's edge.
		pieces := []string{"a", "é", "\u0a41\u4100", "\u4100\u0a41", "😀", "\n", "\n", "\r\n"}
		if !enc.Wide() {
			pieces = append(pieces, "\xe9")
		}
		scale := []int{1, 1, 1, 1, 2000}[round%5]
		var content strings.Builder
		for range 1 + random.IntN(60*scale) {
			content.WriteString(pieces[random.IntN(len(pieces))])
		}
		saved, err := enc.Codec().NewEncoder().String(content.String())
		rootstest.Must(t, err)
		rootstest.Tree{"f": enc.BOM() + saved}.Write(t, f.Dir)

		lines := slices.Collect(strings.Lines(content.String()))
		first := random.IntN(len(lines))
		window := files.Window{From: files.Position{Line: first + 1}, Bytes: 4*scale + random.IntN(30*scale), Lines: random.IntN(3) * scale}
		if random.IntN(2) == 0 {
			if window.From.Line = first - len(lines); first == 0 {
				window.From.Line -= 5
			}
		}
		var got strings.Builder
		for next := &window.From; next != nil; {
			window.From = *next
			page, err := f.files.Read(t.Context(), "f", window)
			if err != nil || len(page.Text) > window.Bytes || !utf8.ValidString(page.Text) || page.Text == "" ||
				page.Replaced != strings.Contains(page.Text, "\uFFFD") || window.Lines > 0 && strings.Count(page.Text, "\n") > window.Lines {
				t.Fatalf("%+v of %.200q as %s: got %.200q, %v", window, content.String(), enc, page.Text, err)
			}
			got.WriteString(page.Text)
			next = page.Next
		}
		if want := string([]rune(strings.Join(lines[first:], ""))); got.String() != want {
			t.Fatalf("from line %d of %.200q as %s: got %.200q", first+1, content.String(), enc, got.String())
		}
	}
}
