package bench

import (
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestContendersTakeTurnsAndWarmUpIsDropped(t *testing.T) {
	var order string
	replay := func(name string, samples ...float64) Contender {
		return Contender{name, func() float64 {
			order += name
			sample := samples[0]
			samples = samples[1:]
			return sample
		}}
	}
	contenders := []Contender{replay("a", 999, 3, 1, 2), replay("b", 999, 8, 4, 100)}

	var table strings.Builder
	rig.Must(t, report(&table, "Title", Milliseconds, contenders, interleave(3, contenders)))

	if order != "abbaabba" {
		t.Errorf("order was %s", order)
	}
	const want = "Title (3 rounds) median quartiles a / this a 2 ms 1.5 to 2.5 1 b 8 ms 6 to 54 0.25"
	if strings.Join(strings.Fields(table.String()), " ") != want {
		t.Errorf("got:\n%s\nwant the words of: %s", &table, want)
	}
}
