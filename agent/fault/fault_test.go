package fault_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"bulkhead/agent/fault"
)

func TestFaultKeepsItsCodeAndCauseThroughWrapping(t *testing.T) {
	err := fmt.Errorf("a.txt: %w", fault.New(fault.NotFound, "no such file: %w", fs.ErrNotExist).Next("List %s.", "src"))

	if want := "a.txt: no such file: file does not exist. List src."; err.Error() != want {
		t.Errorf("message = %q, want %q", err, want)
	}
	if got := fault.CodeOf(err); got != fault.NotFound {
		t.Errorf("code = %s", got)
	}
	if got := fault.Cause(err).Error(); got != "no such file: file does not exist" {
		t.Errorf("cause = %q", got)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		t.Error("the wrapped cause is lost")
	}
}

func TestPlainErrorsAreInternal(t *testing.T) {
	if got := fault.CodeOf(errors.New("plain")); got != fault.Internal {
		t.Errorf("code = %s", got)
	}
}
