package program

import (
	"io"
	"strings"
	"testing"
)

const withControls = "\x1b[1;31mred\x1b[0m \x1b]0;title\a\x1b]52;c;eA==\x1b\\café\r\n\tnext\b\x7f\u009b\x1bc\x9b"

func TestControlCodesAreStrippedAndTextStays(t *testing.T) {
	if got, want := StripControls(withControls), "red café\n\tnextc\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoControlCodeGetsThroughWhereverAStreamIsSplit(t *testing.T) {
	for split := range len(withControls) {
		var shown strings.Builder
		filter := WithoutControls(&shown)
		_, _ = io.WriteString(filter, withControls[:split])
		_, _ = io.WriteString(filter, withControls[split:])
		if got := shown.String(); strings.ContainsAny(got, "\x1b\a\r\b\x7f\u009b") || strings.Contains(got, "\x9b") || !strings.Contains(got, "café\n") {
			t.Errorf("split at %d: got %q", split, got)
		}
	}
}
