package roots

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/agent/fault"
)

// The ways in which a path is refused.
const (
	Outside        fault.Code = "OUTSIDE_ROOTS"
	Hidden         fault.Code = "HIDDEN"
	Protected      fault.Code = "PROTECTED"
	WrongExtension fault.Code = "EXTENSION_NOT_ALLOWED"
	WrongType      fault.Code = "WRONG_FILE_TYPE"
	Exists         fault.Code = "ALREADY_EXISTS"
	Changed        fault.Code = "FILE_CHANGED"
	DiskFull       fault.Code = "DISK_FULL"
	IOFailed       fault.Code = "IO_ERROR"
)

// Explain turns the system's error from an attempt to act on name into a
// fault that reads "cannot VERB NAME: cause". Nil and faults pass through.
func Explain(verb, name string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || err == nil {
		return err
	}
	code, next := advise(err)
	if errors.Is(err, unix.ENAMETOOLONG) && !slices.ContainsFunc(strings.Split(name, "/"), func(s string) bool { return len(s) > unix.NAME_MAX }) {
		// The system has one error for a long name and for a long path.
		return fault.New(code, "cannot %s %.200s...: the whole path, from /, is too long", verb, name).
			Next("Keep it under %d bytes, by nesting fewer directories.", unix.PathMax)
	}
	return fault.New(code, "cannot %s %s: %w", verb, name, bare(err)).Next("%s", next)
}

func advise(err error) (fault.Code, string) {
	errno, _ := errors.AsType[unix.Errno](err)
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return fault.Cancelled, "Call again if it is still wanted."
	case errors.Is(err, errSwapped):
		return Changed, "Try again."
	case errors.Is(err, errSpecial):
		return WrongType, "File tools work on regular files only."
	}
	switch errno {
	case unix.ENOENT:
		return fault.NotFound, "Check the path; search_files finds a file by its name."
	case unix.EACCES, unix.EPERM:
		return fault.Denied, "Check its owner and permissions, and its directory's, with get_file_info."
	case unix.EROFS:
		return fault.Denied, "Mount it writable, or work elsewhere."
	case unix.EISDIR:
		return WrongType, "Name a file; directory_tree lists a directory."
	case unix.ENOTDIR:
		return WrongType, "Check the path: it has a file where a directory is needed."
	case unix.EEXIST, unix.ENOTEMPTY:
		return Exists, "Choose another name, or delete what is there first."
	case unix.ELOOP:
		return fault.InvalidArgument, "Check the links on this path with get_file_info."
	case unix.ENAMETOOLONG:
		return fault.InvalidArgument, "Keep each name within 255 bytes."
	case unix.ENOSPC, unix.EDQUOT, unix.EFBIG:
		return DiskFull, "Free some space and try again."
	case unix.EBUSY, unix.ETXTBSY:
		return IOFailed, "It is a mount point or a running program; unmount or stop it first."
	default:
		return IOFailed, "Try again, and check the disk or mount if it persists."
	}
}

// bare strips the operation and path that package os adds, which would repeat
// ours or name a place outside the roots.
func bare(err error) error {
	if wrapped, ok := errors.AsType[*fs.PathError](err); ok {
		return wrapped.Err
	}
	if wrapped, ok := errors.AsType[*os.LinkError](err); ok {
		return wrapped.Err
	}
	return err
}
