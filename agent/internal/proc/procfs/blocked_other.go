//go:build !amd64

package procfs

func kindOfOlderCall(int) waitKind { return 0 }
