//go:build !amd64

package search

// skipBlocks leaves all of the search to bytes.IndexByte.
func skipBlocks(_, _ []byte, _, _, _ byte) int { return 0 }
