package fault_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"bulkhead/internal/fault"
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

func TestNamesReplaceTermsAtAnyDepthAndLeaveTheUsersTextAlone(t *testing.T) {
	const limit fault.Term = "the size limit"
	inner := fault.New(fault.TooLarge, "%s is over %s", string(limit), limit).Next("Raise %s.", limit)
	outer := fmt.Errorf("first: %w", fault.New(fault.Denied, "second: %w", inner).Next("Stop."))
	named := fault.Names{limit: "--max"}.Apply(outer)
	if want := "first: second: the size limit is over --max. Raise --max.. Stop."; named.Error() != want || fault.CodeOf(named) != fault.Denied {
		t.Errorf("got %s: %v", fault.CodeOf(named), named)
	}
}
