package search

import (
	"math/rand/v2"
	"testing"
)

func TestAPairIsFoundAtEveryPlaceOfEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, p := range []pair{{'a', 'b', 0}, {'A', 'b', caseBit}, {0xff, 0x80, 0}} {
		for length := range 100 {
			for want := range length + 1 {
				// Each half is everywhere, and so is the pair just past the end.
				rares, partners := make([]byte, length+32), make([]byte, length+32)
				for i := range rares {
					switch {
					case i >= want:
						rares[i], partners[i] = p.rare, p.partner&^p.caseMask
					case random.IntN(2) == 0:
						rares[i], partners[i] = p.rare, p.partner^1
					default:
						rares[i], partners[i] = p.rare^caseBit, p.partner
					}
				}
				if got := p.index(rares[:length], partners[:length]); got != want {
					t.Fatalf("%q is at %d of %d, and was found at %d", p, want, length, got)
				}
			}
		}
	}
}
