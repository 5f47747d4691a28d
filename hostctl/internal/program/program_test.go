//go:build unix

package program

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/fault"
)

func TestAToolThatOverrunsTimesOut(t *testing.T) {
	if _, err := Run(t.Context(), Call{Path: "sleep", Args: []string{"600"}, Limit: time.Millisecond}); fault.CodeOf(err) != TimedOut {
		t.Errorf("got %v", err)
	}
}

func TestAToolThatIsCancelledEndsWithItsChildren(t *testing.T) {
	output, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started := &Lines{Each: func([]byte) { cancel() }}
	_, err = Run(ctx, Call{Path: "sh", Args: []string{"-c", "sleep 600 & echo started >&2; sleep 600"}, Stdout: held, Stderr: started})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	// The pipe ends only when every process that inherited it has.
	if err := held.Close(); err != nil {
		t.Fatal(err)
	}
	if err := output.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a child is still running: %v", err)
	}
}

func TestAToolIsDoneWhenItExitsThoughItsInputIsOpen(t *testing.T) {
	stdin, open := io.Pipe()
	defer open.Close()
	result, err := Capture(t.Context(), Call{Path: "sh", Args: []string{"-c", "seq 9999 >&2; exit 42"}, Stdin: stdin})
	if err != nil || result.Code != 42 || result.ErrorSummary != "9997; 9998; 9999" {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestABatchFileIsGivenNothingThatItsShellWouldInterpret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tool.CMD")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for arg, allowed := range map[string]bool{`--folder=C:\My Code (old)`: true, `--folder=C:\R&D`: false, `--folder=C:\%HOME%`: false} {
		if _, err := Run(t.Context(), Call{Path: path, Args: []string{arg}}); (fault.CodeOf(err) != fault.InvalidArgument) != allowed {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestLinesAreWholeHoweverTheyAreWritten(t *testing.T) {
	var got []string
	lines := Lines{Each: func(line []byte) { got = append(got, string(line)) }}
	for _, piece := range []string{"a", "b\n\nc\nd", "", "e"} {
		_, _ = io.WriteString(&lines, piece)
	}
	lines.Flush()
	if joined := strings.Join(got, "|"); joined != "ab||c|de" {
		t.Errorf("got %q", joined)
	}
}

func TestOutputThatWouldFillTheHostsMemoryIsAnError(t *testing.T) {
	result, err := Capture(t.Context(), Call{Path: "head", Args: []string{"-c", strconv.Itoa(MaxOutput + 1), "/dev/zero"}})
	if fault.CodeOf(err) != fault.TooLarge || result.Stdout != nil {
		t.Errorf("got %d bytes, %v", len(result.Stdout), err)
	}
}
