package search

// skipBlocks gives the place of the first pair, or if it finds none, how far it
// has looked. It compares 32 bytes a step with SSE2, which every amd64 has.
// bytes.IndexByte alone stops every few dozen bytes of source code.
//
//go:noescape
func skipBlocks(rares, partners []byte, rare, partner, loose byte) int
