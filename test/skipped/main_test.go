package main

import (
	"strings"
	"testing"
)

func TestSkipsAreCountedByTheirReason(t *testing.T) {
	const events = `
{"Action":"output","Package":"a","Test":"TestOne","Output":"    a_test.go:3: an earlier message\n"}
{"Action":"output","Package":"a","Test":"TestOne","Output":"    a_test.go:4: this machine lacks npm (Debian package npm)\n"}
{"Action":"output","Package":"b","Test":"TestOne","Output":"    b_test.go:9: it needs root\n"}
{"Action":"output","Package":"a","Test":"TestOne","Output":"--- SKIP: TestOne (0.00s)\n"}
{"Action":"skip","Package":"a","Test":"TestOne"}
{"Action":"skip","Package":"b","Test":"TestOne"}
{"Action":"output","Package":"b","Test":"TestTwo","Output":"    b_test.go:9: it needs root\n"}
{"Action":"skip","Package":"b","Test":"TestTwo"}
{"Action":"output","Package":"b","Test":"TestPasses","Output":"    b_test.go:20: a message\n"}
{"Action":"pass","Package":"b","Test":"TestPasses"}
{"Action":"skip","Package":"without/tests"}`
	skips := map[string]int{}
	if got := summary(skips); got != "Nothing was skipped." {
		t.Errorf("with no skips: %s", got)
	}
	if err := countSkips(strings.NewReader(events), skips); err != nil {
		t.Fatal(err)
	}
	if got, want := summary(skips), "Skipped: 2 because it needs root; 1 because this machine lacks npm (Debian package npm)."; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
