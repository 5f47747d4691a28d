package search

// skipBlocks returns the position of the first pair, or if it finds none, how far
// it has searched. It compares 32 bytes at a time with SSE2, which every amd64
// processor has. With bytes.IndexByte alone, which stops every few dozen bytes of
// source code, a search takes up to a fifth longer.
//
//go:noescape
func skipBlocks(rares, partners []byte, rare, partner, caseMask byte) int
