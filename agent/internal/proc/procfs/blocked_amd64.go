package procfs

import "golang.org/x/sys/unix"

// kindOfOlderCall covers the system calls that newer architectures lack.
func kindOfOlderCall(number int) waitKind {
	switch number {
	case unix.SYS_SELECT:
		return waitsInSelect
	case unix.SYS_POLL:
		return waitsInPoll
	case unix.SYS_EPOLL_WAIT:
		return waitsInEpoll
	}
	return 0
}
