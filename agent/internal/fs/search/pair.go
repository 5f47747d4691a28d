package search

import "bytes"

// pair is two bytes of a literal, some way apart. Even in a literal of common
// letters, the two together are rare.
type pair struct {
	rare, partner byte
	// caseMask is caseBit if the partner may be in either case, and otherwise 0.
	caseMask byte
}

// index gives the least i at which rares has the rare byte and partners has the partner. The
// two slices have the same length, which is the result if there is no such i.
func (p pair) index(rares, partners []byte) int {
	for at := skipBlocks(rares, partners, p.rare, p.partner, p.caseMask); ; at++ {
		i := bytes.IndexByte(rares[at:], p.rare)
		if i < 0 {
			return len(rares)
		}
		if at += i; partners[at]|p.caseMask == p.partner {
			return at
		}
	}
}
