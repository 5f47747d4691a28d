package roots

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/internal/fault"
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

// The settings and operations that errors about files refer to.
const (
	RootSetting       fault.Term = "the root setting"
	StateDirSetting   fault.Term = "the state directory setting"
	HideSetting       fault.Term = "the hide rule"
	ReadableSetting   fault.Term = "the readable setting"
	ProtectSetting    fault.Term = "the protect rule"
	ExtensionsSetting fault.Term = "the allowed extensions"
	ListRoots         fault.Term = "the list of roots"
	ListDirectory     fault.Term = "the tree view"
	SearchNames       fault.Term = "a search"
	DescribeFile      fault.Term = "the file's details"
	RunGit            fault.Term = "git"
)

// Explain turns the system's error from an attempt to act on name into a fault that reads
// "cannot VERB NAME: cause". It returns nil and faults as they are.
func Explain(verb, name string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained || err == nil {
		return err
	}
	errno, _ := errors.AsType[unix.Errno](err)
	failed := func(code fault.Code) fault.Draft {
		return fault.New(code, "cannot %s %s: %w", verb, name, withoutPath(err))
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return failed(fault.Cancelled).Next("Call again if it is still wanted.")
	case errors.Is(err, errReplaced):
		return failed(Changed).Next("Try again.")
	case errors.Is(err, errNotRegular):
		return failed(WrongType).Next("File tools work on regular files only.")
	}
	switch errno {
	case unix.ENOENT:
		return failed(fault.NotFound).Next("Check the path; %s finds a file by its name.", SearchNames)
	case unix.EACCES, unix.EPERM:
		return failed(fault.Denied).Next("Check its owner and permissions, and its directory's, with %s.", DescribeFile)
	case unix.EROFS:
		return failed(fault.Denied).Next("Mount it writable, or work elsewhere.")
	case unix.EISDIR:
		return failed(WrongType).Next("Name a file; %s lists a directory.", ListDirectory)
	case unix.ENOTDIR:
		return failed(WrongType).Next("Check the path: it has a file where a directory is needed.")
	case unix.EEXIST, unix.ENOTEMPTY:
		return failed(Exists).Next("Choose another name, or delete what is there first.")
	case unix.ELOOP:
		return failed(fault.InvalidArgument).Next("Check the links on this path with %s.", DescribeFile)
	case unix.ENAMETOOLONG: // This stands for a long name and for a long path.
		if slices.ContainsFunc(strings.Split(name, "/"), func(s string) bool { return len(s) > unix.NAME_MAX }) {
			return failed(fault.InvalidArgument).Next("Keep each name within 255 bytes.")
		}
		return fault.New(fault.InvalidArgument, "cannot %s %.200s...: the whole path, from /, is too long", verb, name).
			Next("Keep it under %d bytes, by nesting fewer directories.", unix.PathMax)
	case unix.ENOSPC, unix.EDQUOT, unix.EFBIG:
		return failed(DiskFull).Next("Free some space and try again.")
	case unix.EBUSY, unix.ETXTBSY:
		return failed(IOFailed).Next("It is a mount point or a running program; unmount or stop it first.")
	default:
		return failed(IOFailed).Next("Try again, and check the disk or mount if it persists.")
	}
}

// withoutPath strips the operation and the path that package os adds to an error. They would
// repeat our own words, or name a place outside the roots.
func withoutPath(err error) error {
	if wrapped, ok := errors.AsType[*fs.PathError](err); ok {
		return wrapped.Err
	}
	if wrapped, ok := errors.AsType[*os.LinkError](err); ok {
		return wrapped.Err
	}
	return err
}
