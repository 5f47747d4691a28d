package search

import "bytes"

// pair is two bytes of a literal, some way apart. Even in a literal of common
// letters, the two together are rare.
type pair struct {
	rare, partner byte
	// loose is the case bit if the partner may be in either case, and else 0.
	loose byte
}

// index gives the least i at which rares has the rare byte and partners, which
// is as long, the partner. It gives the length if there is none.
func (p pair) index(rares, partners []byte) int {
	for at := 0; ; at++ {
		i := bytes.IndexByte(rares[at:], p.rare)
		if i < 0 {
			return len(rares)
		}
		if at += i; partners[at]|p.loose == p.partner {
			return at
		}
	}
}
