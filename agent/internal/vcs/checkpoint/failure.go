package checkpoint

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"bulkhead/internal/fault"
)

// reason describes an error of the store. It leaves out the store's paths, which a
// client should not see.
func reason(err error) string {
	if errno, ok := errors.AsType[unix.Errno](err); ok && fault.CodeOf(err) == fault.Internal {
		return fmt.Sprintf("the checkpoints' directory cannot be used (%v)", errno)
	}
	return fault.Cause(err).Error()
}

// unusable explains an error of the store to the caller of a tool.
func unusable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || fault.CodeOf(err) != fault.Internal {
		return err
	}
	return fault.New(Unusable, "%s", reason(err)).Next("Check that the state directory is writable and has room, then try again.")
}

// obstacle says briefly why one path could not be read or restored.
func obstacle(err error) string {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno.Error()
	}
	return reason(err)
}

func cannotUndo(err error) string {
	return fmt.Sprintf("This call cannot be undone: %s.", reason(err))
}
